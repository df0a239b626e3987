// Operators that resample images: pools, resizing, grids and regions of interest.

#include "core/ops/pooling.h"

#include <algorithm>
#include <cmath>

#include "core/math.h"
#include "core/ops/detection.h"
#include "core/ops/indexing.h"
#include "core/ops/movement.h"
#include "core/ops/sampling.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/ops/window.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

using enum DataType;

ValueId RealInput(Translation& t) { return TypedInput(t, 0, {kF32, kF16, kBF16, kS8, kU8}); }

Pool ReadPool(Translation& t, Pool::Function function) {
  Pool op = {.function = function, .layout = Layout::kChannelsFirst};
  const Dims sizes = SpatialSizes(t.Info(t.Input(0)).shape);
  RequireRank(t, 0, 3);
  Supports(t, sizes.size() <= 3, "pooling along ", sizes.size(), " axes");
  if (t.node().type.starts_with("Global")) return op;
  const Window window = ReadSlidingWindow(t, sizes);
  op.kernel = window.kernel;
  op.stride = window.stride;
  op.dilation = window.dilation;
  op.pad = window.Pads();
  op.ceil = t.Integer("ceil_mode", 0) != 0 && window.padding == Window::Padding::kExplicit;
  return op;
}

// Looks row-major indices up in a table that counts along the spatial axes in reverse order.
ValueId ColumnMajor(Translation& t, ValueId indices, Dims shape) {
  if (!t.ok()) return indices;
  Dims axes = AxesBetween(0, static_cast<int>(shape.size()));
  std::reverse(axes.begin() + 2, axes.end());
  std::reverse(shape.begin() + 2, shape.end());
  const ValueId table =
      t.Reshaped(t.Permuted(Iota(t, kS64, shape, 0, 1), axes), {SaturatingProduct(shape)});
  return t.Apply(Gather{}, {{"src", table}, {"indices", indices}});
}

void TranslateMaxPool(Translation& t) {
  const ValueId src = RealInput(t);
  Pool op = ReadPool(t, Pool::Function::kMax);
  op.with_indices = t.WantsOutput(1);
  const bool column_major = t.Integer("storage_order", 0) != 0;
  ValueIds outputs = t.Add(op, {{"src", src}});
  t.SetOutput(0, outputs["dst"]);
  if (!op.with_indices) return;
  t.SetOutput(
      1, column_major ? ColumnMajor(t, outputs["indices"], t.Info(src).shape) : outputs["indices"]);
}

void TranslateAveragePool(Translation& t) {
  Pool op = ReadPool(t, Pool::Function::kAverage);
  op.count_padding = t.Integer("count_include_pad", 0) != 0;
  t.SetOutput(0, t.Apply(op, {{"src", FloatInput(t, 0)}}));
}

void TranslateLpPool(Translation& t) {
  const ValueId src = FloatInput(t, 0);
  // In opset 1 it is a float.
  const double power = t.opset() < 2 ? t.Real("p", 2) : static_cast<double>(t.Integer("p", 2));
  Pool op = ReadPool(t, power == 2 ? Pool::Function::kL2 : Pool::Function::kAverage);
  if (power == 2) return t.SetOutput(0, t.Apply(op, {{"src", src}}));
  // The sum is a multiple of the mean only if every window is whole.
  Require(t, power > 0, "p=", power, " must be positive");
  Supports(t, !op.ceil, "ceil_mode with p=", power);
  op.count_padding = true;
  const auto raised = [&](ValueId base, double exponent) {
    return power == 1 ? base : t.Combine(Binary::Function::kPower, base, t.Scalar(kF32, exponent));
  };
  const int64_t taps =
      SaturatingProduct(op.kernel.empty() ? SpatialSizes(t.Info(src).shape) : op.kernel);
  const ValueId terms = raised(ApplyUnary(t, Unary::Function::kAbs, t.Cast(src, kF32)), power);
  const ValueId sums = Scaled(t, t.Apply(op, {{"src", terms}}), static_cast<float>(taps));
  t.SetOutput(0, t.RelaxedCast(raised(sums, 1 / power), t.Info(src).dtype));
}

// The indices count in the output's shape, which is by default the least that pools to the input's.
void TranslateMaxUnpool(Translation& t) {
  const ValueId src = FloatInput(t, 0);
  Dims shape = t.Info(src).shape;
  if (!RequireRank(t, 0, 3)) return;
  const Window window = ReadWindow(t, shape.size() - 2);
  for (size_t i = 0; i < window.kernel.size(); ++i)
    shape[i + 2] = window.Extent(i, shape[i + 2]) - window.before[i] - window.after[i];
  const MaxUnpool op = {.shape = t.HasInput(2) ? t.InputIntegers(2) : shape};
  t.SetOutput(0, t.Apply(op, {{"src", src}, {"indices", t.Input(1)}}));
}

std::vector<float> InputScales(Translation& t, size_t index) {
  const std::vector<double> scales = t.InputNumbers(index);
  return {scales.begin(), scales.end()};
}

// For the types that "resize" lacks: gathers along each axis, at the positions that it would pick.
ValueId NearestByGathers(Translation& t, const Resize& op, ValueIds inputs) {
  ValueId value = inputs["src"];
  const Dims shape = t.Info(value).shape;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (op.Keeps(axis, shape[axis])) continue;
    Resize line = op;
    if (!op.shape.empty()) line.shape = {op.shape[axis]};
    if (!op.scales.empty()) line.scales = {op.scales[axis]};
    Supports(t, shape[axis] <= 1 << 24, "an axis of over 2^24 integers");
    ValueIds ramp = {{"src", Iota(t, kF32, {shape[axis]}, 0, 1)}};
    if (op.Crops(axis)) {
      const int64_t entry = std::ranges::find(op.crop_axes, axis) - op.crop_axes.begin();
      const ValueId ends = t.Reshaped(inputs["roi"], {2, std::ssize(op.crop_axes)});
      ramp["roi"] = t.Reshaped(Sliced(t, ends, 1, entry, entry + 1), {2});
      line.crop_axes.clear();
      // An output that lies outside picks one more element, which holds its value.
      line.outside = static_cast<float>(shape[axis]);
      Dims slab = t.Info(value).shape;
      if (!t.ok()) return value;
      slab[axis] = 1;
      const ValueId outside = t.Cast(t.Scalar(kF32, op.outside), t.Info(value).dtype);
      value = t.Concatenated({value, t.Expanded(outside, slab)}, axis);
    }
    value = t.Apply(Gather{.axis = axis},
                    {{"src", value}, {"indices", t.Cast(t.Apply(line, ramp), kS32)}});
  }
  return value;
}

ValueId Resized(Translation& t, const Resize& op, ValueIds inputs) {
  const ValueId src = inputs["src"];
  const TensorInfo info = t.Info(src);
  const bool real = std::ranges::count(Resize::signature().dtypes, info.dtype) > 0;
  Supports(t, real || op.function == Resize::Function::kNearest, "interpolating ",
           NameOf(info.dtype));
  if (!t.ok()) return src;
  TensorInfos infos = {{"src", {kF32, info.shape}}};
  if (inputs.contains("roi")) infos["roi"] = t.Info(inputs["roi"]);
  const absl::StatusOr<TensorInfos> outputs = InferOutputs(op, infos);
  t.Fail(outputs.status());
  // PyTorch and ONNX Runtime copy a tensor that keeps its shape, even if a scale is not quite 1.
  if (!outputs.ok() || (outputs->at("dst").shape == info.shape && !inputs.contains("roi")))
    return src;
  return real ? t.Apply(op, inputs) : NearestByGathers(t, op, inputs);
}

// Upsample, and Resize before opset 11. The nearest element is the one before a position, except
// that Resize takes the one after it along an axis that shrinks.
void TranslateUpsample(Translation& t) {
  ValueId value = t.Input(0);
  std::vector<float> scales = t.opset() >= 9 ? InputScales(t, 1) : t.Reals("scales");
  if (t.opset() < 7 && scales.empty())
    scales = {1, 1, t.Real("height_scale"), t.Real("width_scale")};
  const bool nearest = ChoiceOf(t, "mode", {"nearest", "linear", "bilinear"}) == 0;
  Resize op = {.function = nearest ? Resize::Function::kNearest : Resize::Function::kLinear,
               .scales = scales,
               .coordinates = Resize::Coordinates::kAsymmetric,
               .rounding = Resize::Rounding::kFloor};
  if (nearest && t.node().type == "Resize") {
    Resize shrink = op;
    shrink.rounding = Resize::Rounding::kCeil;
    for (size_t i = 0; i < scales.size(); ++i) (scales[i] < 1 ? op : shrink).scales[i] = 1;
    value = Resized(t, shrink, {{"src", value}});
  }
  t.SetOutput(0, Resized(t, op, {{"src", value}}));
}

// Gives the listed axes the least or the greatest of their scales, and the nearest sizes.
void KeepAspectRatio(Translation& t, const Dims& from, const Dims& axes, bool least, Resize& op) {
  const auto scale_of = [&](int64_t axis) {
    return static_cast<double>(op.shape[axis]) /
           static_cast<double>(std::max<int64_t>(from[axis], 1));
  };
  const int64_t chosen =
      least ? std::ranges::min(axes, {}, scale_of) : std::ranges::max(axes, {}, scale_of);
  const int64_t numerator = op.shape[chosen];
  const int64_t denominator = from[chosen];
  if (!Require(t, numerator >= 0 && numerator < kDimensionLimit && denominator > 0, "axis ", chosen,
               " cannot go from ", denominator, " to ", numerator))
    return;
  const auto scale = static_cast<float>(scale_of(chosen));
  for (const int64_t axis : axes) {
    const int64_t scaled = std::min(from[axis], kDimensionLimit) * numerator;
    op.shape[axis] = (scaled + denominator / 2) / denominator;
    if (scaled % denominator != 0) op.scales.assign(from.size(), 1);
  }
  // Positions follow the scale, which sizes that were rounded no longer tell.
  for (size_t i = 0; i < axes.size() && !op.scales.empty(); ++i) op.scales[axes[i]] = scale;
}

// Sets the shape or the scales.
void ReadResizeTarget(Translation& t, const TensorInfo& src, const Dims& axes, Resize& op) {
  const size_t policy =
      ChoiceOf(t, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const std::vector<float> scales = InputScales(t, 2);
  const Dims sizes = t.InputIntegers(3);
  if (!Require(t, scales.empty() != sizes.empty() && scales.size() + sizes.size() == axes.size(),
               "give either scales or sizes, with a number for each of ", axes.size(), " axes"))
    return;
  if (sizes.empty()) {
    op.scales.assign(src.rank(), 1);
    for (size_t i = 0; i < axes.size(); ++i) op.scales[axes[i]] = scales[i];
    return;
  }
  op.shape = src.shape;
  for (size_t i = 0; i < axes.size(); ++i) op.shape[axes[i]] = sizes[i];
  if (policy != 0) KeepAspectRatio(t, src.shape, axes, policy == 1, op);
}

// Sets the cropped axes and their region. A constant region tells which of `axes` stay as they are,
// and any other stays on the device.
void ReadCrop(Translation& t, const Dims& axes, Resize& op, ValueIds& inputs) {
  const int64_t count = std::ssize(axes);
  if (!Require(t, t.HasInput(1), "tf_crop_and_resize needs a roi") ||
      !RequireShape(t, 1, {2 * count}))
    return;
  op.crop_axes = axes;
  inputs["roi"] = t.Cast(t.Input(1), kF32);
  const std::shared_ptr<const HostTensor> roi = t.ConstantData(t.Input(1));
  if (roi == nullptr) return;
  op.crop_axes.clear();
  std::vector<double> ends;
  const Resize whole = {.shape = op.shape, .scales = op.scales};
  for (int64_t i = 0; i < count; ++i) {
    if (roi->Get(i) == 0 && roi->Get(count + i) == 1 &&
        whole.Keeps(axes[i], t.Info(inputs["src"]).shape[axes[i]]))
      continue;
    ends.insert(ends.begin() + std::ssize(op.crop_axes), roi->Get(i));
    ends.push_back(roi->Get(count + i));
    op.crop_axes.push_back(axes[i]);
  }
  inputs["roi"] = t.Constant(HostTensor(kF32, {std::ssize(ends)}, ends));
  if (!ends.empty()) return;
  op = whole;
  inputs.erase("roi");
}

void TranslateResize(Translation& t) {
  if (t.opset() < 11) return TranslateUpsample(t);
  ValueIds inputs = {{"src", t.Input(0)}};
  const TensorInfo src = t.Info(inputs["src"]);
  // The names are in the order of the enumerators.
  Resize op = {
      .function =
          static_cast<Resize::Function>(ChoiceOf(t, "mode", {"nearest", "linear", "cubic"})),
      .coordinates = static_cast<Resize::Coordinates>(
          ChoiceOf(t, "coordinate_transformation_mode",
                   {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric",
                    "tf_half_pixel_for_nn", "half_pixel_symmetric", "tf_crop_and_resize"})),
      .rounding = static_cast<Resize::Rounding>(ChoiceOf(
          t, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      .cubic_a = t.Real("cubic_coeff_a", -0.75f),
      .exclude_outside = t.Integer("exclude_outside", 0) != 0,
      .antialias = t.Integer("antialias", 0) != 0};
  const float outside = t.Real("extrapolation_value", 0);
  Dims axes = t.HasAttribute("axes") ? t.Integers("axes") : AxesBetween(0, src.rank());
  for (int64_t& axis : axes) axis = t.Axis(axis, src.rank());
  if (!t.ok()) axes.clear();
  ReadResizeTarget(t, src, axes, op);
  if (op.coordinates == Resize::Coordinates::kCrop && t.ok()) {
    op.outside = outside;
    ReadCrop(t, axes, op, inputs);
  }
  t.SetOutput(0, Resized(t, op, inputs));
}

void TranslateGridSample(Translation& t) {
  // Opset 20 dropped the "bi". The names are in the order of the enumerators.
  const GridSample op = {
      .function = static_cast<GridSample::Function>(
          ChoiceOf(t, "mode", {"linear", "nearest", "cubic", "bilinear", "nearest", "bicubic"}) %
          3),
      .layout = Layout::kChannelsFirst,
      .padding = static_cast<GridSample::Padding>(
          ChoiceOf(t, "padding_mode", {"zeros", "border", "reflection"})),
      .align_corners = t.Integer("align_corners", 0) != 0};
  const DataType type = t.Info(t.Input(0)).dtype;
  // f32 holds each of these exactly, as a map of labels needs.
  const bool labels =
      op.function == GridSample::Function::kNearest && !IsFloat(type) && SizeOf(type) <= 2;
  const ValueId src = labels ? t.Cast(t.Input(0), kF32) : FloatInput(t, 0);
  Supports(t, t.Info(src).rank() <= 5, "sampling along ", t.Info(src).rank() - 2, " axes");
  t.SetOutput(0, t.Cast(t.Apply(op, {{"src", src}, {"grid", FloatInput(t, 1)}}), type));
}

// Each column of theta times its axis's coordinates, summed by broadcasting.
void TranslateAffineGrid(Translation& t) {
  const ValueId theta = FloatInput(t, 0);
  const bool corners = t.Integer("align_corners", 0) != 0;
  const Dims size = t.InputIntegers(1);
  const int64_t axes = std::ssize(size) - 2;
  if (!Require(t, axes == 2 || axes == 3, "size has ", size.size(), " numbers, but needs 4 or 5") ||
      !RequireShape(t, 0, {size[0], axes, axes + 1}))
    return;
  const ValueId matrices = t.Cast(theta, kF32);
  Dims point(size.size(), 1);
  point.front() = size[0];
  point.back() = axes;
  const auto column = [&](int64_t i) {
    return t.Reshaped(Sliced(t, matrices, 2, i, i + 1), point);
  };
  ValueId grid = column(axes);
  for (int64_t i = 0; i < axes; ++i) {
    Dims line(size.size(), 1);
    const int64_t count = line[axes - i] = size[axes + 1 - i];
    Require(t, count >= 0, "size has ", count, ", but must not be negative");
    // As in PyTorch, a single point is the centre.
    const auto span = static_cast<double>(std::max<int64_t>(count - (corners ? 1 : 0), 1));
    const ValueId coordinates =
        Iota(t, kF32, line, (1 - static_cast<double>(count)) / span, 2 / span);
    grid = t.Combine(Binary::Function::kAdd, grid,
                     t.Combine(Binary::Function::kMultiply, column(i), coordinates));
  }
  t.SetOutput(0, t.RelaxedCast(grid, t.Info(theta).dtype));
}

void TranslateRoiAlign(Translation& t) {
  const RoiAlign op = {
      .layout = Layout::kChannelsFirst,
      .size = {t.Integer("output_height", 1), t.Integer("output_width", 1)},
      .spatial_scale = t.Real("spatial_scale", 1),
      .samples = t.Integer("sampling_ratio", 0),
      .half_pixel = t.opset() >= 16 && ChoiceOf(t, "coordinate_transformation_mode",
                                                {"half_pixel", "output_half_pixel"}) == 0,
      .max = ChoiceOf(t, "mode", {"avg", "max"}) == 1};
  t.SetOutput(
      0, t.Apply(op, {{"src", FloatInput(t, 0)}, {"rois", t.Input(1)}, {"images", t.Input(2)}}));
}

// Each region is [image, x1, y1, x2, y2].
void TranslateMaxRoiPool(Translation& t) {
  const ValueId regions = t.Input(1);
  const Dims size = ReadSizes(t, "pooled_shape", 2, 0);
  if (!RequireRank(t, 1, 2, 2)) return;
  const int64_t count = t.Info(regions).dim(0);
  RequireShape(t, 1, {count, 5});
  const ValueId images = t.Cast(t.Reshaped(Sliced(t, regions, 1, 0, 1), {count}), kS32);
  const RoiPool op = {.layout = Layout::kChannelsFirst,
                      .size = {size[0], size[1]},
                      .spatial_scale = t.Real("spatial_scale", 1)};
  t.SetOutput(0, t.Apply(op, {{"src", FloatInput(t, 0)},
                              {"rois", Sliced(t, regions, 1, 1, 5)},
                              {"images", images}}));
}

}  // namespace

void AddPoolingTranslators(Translators& all) {
  all["MaxPool"] = all["GlobalMaxPool"] = {TranslateMaxPool};
  all["AveragePool"] = all["GlobalAveragePool"] = {TranslateAveragePool};
  all["LpPool"] = all["GlobalLpPool"] = {TranslateLpPool};
  all["MaxUnpool"] = {TranslateMaxUnpool, {2}};
  all["Upsample"] = {TranslateUpsample, {1}};
  all["Resize"] = {TranslateResize, {2, 3}};
  all["GridSample"] = {TranslateGridSample};
  all["AffineGrid"] = {TranslateAffineGrid, {1}};
  all["RoiAlign"] = {TranslateRoiAlign};
  all["MaxRoiPool"] = {TranslateMaxRoiPool};
}

}  // namespace tessera::graph::onnx
