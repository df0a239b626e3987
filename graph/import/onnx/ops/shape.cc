// ONNX's operators that make tensors, or move their elements to positions that are known in
// advance.

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "absl/strings/str_join.h"
#include "core/math.h"
#include "core/ops/movement.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

using enum DataType;

template <typename T>
ValueId ListConstant(Translation& t, DataType type, const std::vector<T>& values,
                     bool scalar = false) {
  HostTensor tensor(type, scalar ? Dims() : Dims{std::ssize(values)});
  std::ranges::copy(std::as_bytes(std::span(values)), tensor.bytes().begin());
  return t.Constant(tensor);
}

// The value of a static input with one element. Integers past 2^53 are rounded.
double InputNumber(Translation& t, size_t index) {
  const TensorInfo info = t.Info(t.Input(index));
  if (info.elements() != 1)
    t.Fail(InvalidArgument("input ", index, " is ", FormatDims(info.shape),
                           ", but must be one number"));
  const std::vector<double> values = t.InputNumbers(index);
  return t.ok() ? values[0] : 0;
}

bool MayBeRounded(DataType type, double value) {
  return IsInteger(type) && std::abs(value) >= 0x1p53;
}

Dims RequiredList(Translation& t, const std::string& attribute, size_t index, int64_t since_opset) {
  if (t.opset() < since_opset ? !t.HasAttribute(attribute) : !t.HasInput(index))
    t.Fail(InvalidArgument(attribute, " is missing"));
  return t.AttributeOrInput(attribute, index, since_opset);
}

Dims RequiredInput(Translation& t, const std::string& name, size_t index) {
  return RequiredList(t, name, index, kOldestOpset);
}

// For each axis, whether it is listed.
std::vector<bool> AxisMask(Translation& t, const Dims& axes, int rank) {
  std::vector<bool> marked(rank);
  for (const int64_t listed : axes) {
    const int axis = t.Axis(listed, rank);
    if (!t.ok()) break;
    if (marked[axis]) t.Fail(InvalidArgument("axis ", axis, " is listed twice"));
    marked[axis] = true;
  }
  return marked;
}

void TranslateConstant(Translation& t) {
  if (t.node().attributes.size() != 1)
    return t.Fail(InvalidArgument("it must have exactly one attribute"));
  for (const char* name : {"value", "sparse_value"}) {
    if (const auto value = t.Tensor(name)) t.SetOutput(0, t.Constant(value));
  }
  if (t.HasAttribute("value_int"))
    t.SetOutput(0, ListConstant(t, kS64, Dims{t.Integer("value_int")}, /*scalar=*/true));
  if (t.HasAttribute("value_ints")) t.SetOutput(0, ListConstant(t, kS64, t.Integers("value_ints")));
  if (t.HasAttribute("value_float")) t.SetOutput(0, t.Scalar(kF32, t.Real("value_float")));
  if (t.HasAttribute("value_floats"))
    t.SetOutput(0, ListConstant(t, kF32, t.Reals("value_floats")));
}

void TranslateConstantOfShape(Translation& t) {
  const auto value = t.Tensor("value");
  const ValueId element = t.Reshaped(value ? t.Constant(value) : t.Scalar(kF32, 0), {});
  t.SetOutput(0, t.Expanded(element, RequiredInput(t, "the shape", 0)));
}

// The length of a Range of integers, whose span may need all 64 bits.
double IntegerRangeLength(Translation& t) {
  const Dims start = t.InputIntegers(0);
  const Dims limit = t.InputIntegers(1);
  const Dims delta = t.InputIntegers(2);
  if (!t.ok() || delta[0] == 0) return 0;
  const bool rises = delta[0] > 0;
  if (rises ? limit[0] <= start[0] : limit[0] >= start[0]) return 0;
  const uint64_t span = static_cast<uint64_t>(limit[0]) - static_cast<uint64_t>(start[0]);
  const auto step = static_cast<uint64_t>(delta[0]);
  const uint64_t count = rises ? (span - 1) / step + 1 : (-span - 1) / -step + 1;
  return static_cast<double>(count);
}

void TranslateRange(Translation& t) {
  t.Integer("stash_type", 1);  // Floats are always counted in f32.
  const DataType type = t.Info(t.Input(0)).dtype;
  const double start = InputNumber(t, 0);
  const double limit = InputNumber(t, 1);
  const double delta = InputNumber(t, 2);
  const double count = IsFloat(type) ? std::ceil((limit - start) / delta) : IntegerRangeLength(t);
  if (delta == 0 || !(count < kDimensionLimit)) {
    return t.Fail(InvalidArgument("steps of ", FormatDouble(delta), " from ", FormatDouble(start),
                                  " to ", FormatDouble(limit), " are too many"));
  }
  const Dims shape = {static_cast<int64_t>(std::max(count, 0.0))};
  if (!MayBeRounded(type, start) && !MayBeRounded(type, delta))
    return t.SetOutput(0, Iota(t, type, shape, start, delta));
  using enum Binary::Function;
  const ValueId steps =
      t.Combine(kMultiply, Iota(t, type, shape, 0, 1), t.Reshaped(t.Input(2), {}));
  t.SetOutput(0, t.Combine(kAdd, steps, t.Reshaped(t.Input(0), {})));
}

ValueId Triangle(Translation& t, ValueId src, bool upper, int64_t diagonal) {
  const TensorInfo info = t.Info(src);
  if (info.rank() >= 2) diagonal = std::clamp(diagonal, -info.dim(-2), info.dim(-1));
  return t.Apply(Triangular{upper, diagonal}, {{"src", src}});
}

void TranslateEyeLike(Translation& t) {
  const TensorInfo like = t.Info(t.Input(0));
  if (like.rank() != 2)
    t.Fail(InvalidArgument("the input is ", FormatDims(like.shape), ", but must be a matrix"));
  const DataType type = t.HasAttribute("dtype") ? t.Type(t.Integer("dtype")) : like.dtype;
  const int64_t diagonal = t.Integer("k", 0);
  const ValueId ones = t.Expanded(t.Scalar(type, 1), like.shape);
  t.SetOutput(0,
              Triangle(t, Triangle(t, ones, /*upper=*/true, diagonal), /*upper=*/false, diagonal));
}

void TranslateTrilu(Translation& t) {
  const Dims diagonal = t.HasInput(1) ? t.InputIntegers(1) : Dims{0};
  if (diagonal.size() != 1) return t.Fail(InvalidArgument("k must be one number"));
  t.SetOutput(0, Triangle(t, t.Input(0), t.Integer("upper", 1) != 0, diagonal[0]));
}

void TranslateShape(Translation& t) {
  const Dims shape = t.Info(t.Input(0)).shape;
  const int64_t rank = std::ssize(shape);
  const Slice part = {.starts = {t.Integer("start", 0)}, .ends = {t.Integer("end", rank)}};
  const Slice::Range range = part.Ranges({rank})[0];
  const auto first = shape.begin() + range.start;
  t.SetOutput(0, ListConstant(t, kS64, Dims(first, first + range.count)));
}

void TranslateSize(Translation& t) {
  t.SetOutput(0, ListConstant(t, kS64, Dims{t.Info(t.Input(0)).elements()}, /*scalar=*/true));
}

void TranslateReshape(Translation& t) {
  const ValueId src = t.Input(0);
  const Dims from = t.Info(src).shape;
  Dims shape = RequiredList(t, "shape", 1, 5);
  const bool zero_copies = t.Integer("allowzero", 0) == 0;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != 0 || !zero_copies) continue;
    if (i >= from.size())
      return t.Fail(InvalidArgument("a 0 in the shape copies axis ", i, ", which ",
                                    FormatDims(from), " lacks"));
    shape[i] = from[i];
  }
  t.SetOutput(0, t.Reshaped(src, shape));
}

void TranslateFlatten(Translation& t) {
  const ValueId src = t.Input(0);
  const TensorInfo info = t.Info(src);
  const int64_t listed = t.Integer("axis", 1);
  const int axis = listed == info.rank() ? info.rank() : t.Axis(listed, info.rank());
  const std::span shape(info.shape);
  t.SetOutput(0, t.Reshaped(src, {SaturatingProduct(shape.first(axis)),
                                  SaturatingProduct(shape.subspan(axis))}));
}

void TranslateSqueeze(Translation& t) {
  const ValueId src = t.Input(0);
  const TensorInfo info = t.Info(src);
  const bool listed = t.opset() < 13 ? t.HasAttribute("axes") : t.HasInput(1);
  const std::vector<bool> marked = AxisMask(t, t.AttributeOrInput("axes", 1, 13), info.rank());
  Dims shape;
  for (int i = 0; i < info.rank(); ++i) {
    if (marked[i] && info.dim(i) != 1)
      t.Fail(InvalidArgument("axis ", i, " of ", FormatDims(info.shape), " is not 1"));
    if (listed ? !marked[i] : info.dim(i) != 1) shape.push_back(info.dim(i));
  }
  t.SetOutput(0, t.Reshaped(src, shape));
}

void TranslateUnsqueeze(Translation& t) {
  const ValueId src = t.Input(0);
  Dims shape = t.Info(src).shape;
  const Dims axes = RequiredList(t, "axes", 1, 13);
  const int64_t rank = std::ssize(shape) + std::ssize(axes);
  t.CheckRank(rank);
  if (!t.ok()) return;
  const std::vector<bool> marked = AxisMask(t, axes, static_cast<int>(rank));
  for (int i = 0; i < rank && t.ok(); ++i) {
    if (marked[i]) shape.insert(shape.begin() + i, 1);
  }
  t.SetOutput(0, t.Reshaped(src, shape));
}

void TranslateTranspose(Translation& t) {
  t.SetOutput(0, t.Permuted(t.Input(0), t.Integers("perm")));
}

// Exporters start a growing tensor, such as a cache, from an empty one of any shape.
void TranslateConcat(Translation& t) {
  std::vector<ValueId> parts = {t.Input(0)};
  for (size_t i = 1; i < t.node().inputs.size(); ++i) parts.push_back(t.Input(i));
  const auto zeros = [&](ValueId part) { return std::ranges::count(t.Info(part).shape, 0); };
  const TensorInfo fullest = t.Info(std::ranges::min(parts, {}, zeros));
  const int axis = t.Axis(t.opset() < 4 ? t.Integer("axis", 1) : t.Integer("axis"), fullest.rank());
  if (!t.ok()) return;
  std::erase_if(parts, [&](ValueId part) {
    TensorInfo info = t.Info(part);
    if (info.elements() > 0 || info.dtype != fullest.dtype) return false;
    if (info.rank() == fullest.rank()) info.shape[axis] = fullest.dim(axis);
    return info.shape != fullest.shape;
  });
  t.SetOutput(0, t.Concatenated(parts, axis));
}

void TranslateSplit(Translation& t) {
  const ValueId src = t.Input(0);
  const int axis = t.Axis(t.Integer("axis", 0), t.Info(src).rank());
  const int64_t parts = std::ssize(t.node().outputs);
  Dims sizes =
      t.opset() < 2 && t.HasInput(1) ? t.InputIntegers(1) : t.AttributeOrInput("split", 1, 13);
  if (parts == 0 || t.Integer("num_outputs", parts) != parts ||
      (!sizes.empty() && std::ssize(sizes) != parts)) {
    t.Fail(InvalidArgument("it must have an output for each part, but has ", parts));
  }
  if (!t.ok()) return;
  const int64_t length = t.Info(src).dim(axis);
  if (sizes.empty()) {
    // From opset 18 on, the last part may be shorter.
    sizes.assign(parts, CeilDiv(length, parts));
    if (t.opset() >= 18) sizes.back() = length - (parts - 1) * sizes[0];
  }
  int64_t start = 0;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const int64_t left = length - start;
    if (sizes[i] < 0 || sizes[i] > left || (i + 1 == sizes.size() && sizes[i] != left)) {
      return t.Fail(InvalidArgument("parts of ", absl::StrJoin(sizes, ", "),
                                    " do not make up an axis of ", length));
    }
    t.SetOutput(i, Sliced(t, src, axis, start, start + sizes[i]));
    start += sizes[i];
  }
}

void TranslateSlice(Translation& t) {
  const Slice op = {.starts = RequiredList(t, "starts", 1, 10),
                    .ends = RequiredList(t, "ends", 2, 10),
                    .steps = t.InputIntegers(4),
                    .axes = t.AttributeOrInput("axes", 3, 10)};
  if (op.starts.size() != op.ends.size())
    t.Fail(InvalidArgument("starts and ends must have one length"));
  t.SetOutput(0, t.Apply(op, {{"src", t.Input(0)}}));
}

// For a value that the operator's attribute cannot hold: `value` replaces its zeros on each side.
ValueId PaddedWith(Translation& t, ValueId src, const Pad& op, ValueId value) {
  ValueId padded = t.Apply(op, {{"src", src}});
  const Dims shape = t.Info(padded).shape;
  for (size_t axis = 0; axis < shape.size() && t.ok(); ++axis) {
    const int64_t first = std::clamp<int64_t>(op.before[axis], 0, shape[axis]);
    const int64_t end = std::clamp(shape[axis] - op.after[axis], first, shape[axis]);
    const auto border = [&](int64_t length) {
      Dims part = shape;
      part[axis] = length;
      return t.Expanded(value, part);
    };
    const auto along = static_cast<int64_t>(axis);
    padded = t.Concatenated(
        {border(first), Sliced(t, padded, along, first, end), border(shape[axis] - end)}, along);
  }
  return padded;
}

void TranslatePad(Translation& t) {
  using enum Pad::Mode;
  SupportsSetting(t, t.opset() >= 2, "the form of opset 1");
  const size_t mode = ChoiceOf(t, "mode", {"constant", "reflect", "edge", "wrap"});
  ValueId src = t.Input(0);
  const int rank = t.Info(src).rank();
  const Dims pads = RequiredList(t, "pads", 1, 11);
  const double value =
      t.opset() < 11 ? t.Real("value", 0) : (t.HasInput(2) ? InputNumber(t, 2) : 0);
  Dims axes = t.InputIntegers(3);
  for (int i = 0; i < rank && !t.HasInput(3); ++i) axes.push_back(i);
  AxisMask(t, axes, rank);
  if (pads.size() != 2 * axes.size())
    t.Fail(InvalidArgument("pads has ", pads.size(), " numbers, but must have ", 2 * axes.size()));
  if (!t.ok()) return;

  Pad op = {.before = Dims(rank),
            .after = Dims(rank),
            .mode = std::array{kConstant, kReflect, kEdge, kWrap}[mode]};
  const bool wide = op.mode == kConstant && MayBeRounded(t.Info(src).dtype, value);
  if (op.mode == kConstant && !wide) op.value = value;
  // The other modes draw only on what cropping leaves.
  Pad crop = {.before = Dims(rank), .after = Dims(rank)};
  const auto part = [&](int64_t amount) -> Pad& {
    return amount < 0 && op.mode != kConstant ? crop : op;
  };
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = AxisIndex(axes[i], rank);
    part(pads[i]).before[axis] = pads[i];
    part(pads[i + axes.size()]).after[axis] = pads[i + axes.size()];
  }
  if (wide) return t.SetOutput(0, PaddedWith(t, src, op, t.Reshaped(t.Input(2), {})));
  for (const Pad& step : {crop, op}) {
    if (step.before != Dims(rank) || step.after != Dims(rank)) src = t.Apply(step, {{"src", src}});
  }
  t.SetOutput(0, src);
}

void TranslateCenterCropPad(Translation& t) {
  const ValueId src = t.Input(0);
  const TensorInfo info = t.Info(src);
  const Dims axes = t.HasAttribute("axes") ? t.Integers("axes") : AxesBetween(0, info.rank());
  const Dims sizes = RequiredInput(t, "the shape", 1);
  AxisMask(t, axes, info.rank());
  if (!Require(t, sizes.size() == axes.size(), "the shape must have a size for each axis")) return;
  Pad op = {.before = Dims(info.rank()), .after = Dims(info.rank())};
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!Require(t, sizes[i] >= 0, "the shape has the negative size ", sizes[i])) return;
    const int axis = AxisIndex(axes[i], info.rank());
    const int64_t growth = sizes[i] - info.dim(axis);
    op.before[axis] = growth / 2;
    op.after[axis] = growth - growth / 2;
  }
  t.SetOutput(0, t.Apply(op, {{"src", src}}));
}

void TranslateTile(Translation& t) {
  SupportsSetting(t, t.opset() >= 6 || !t.HasInput(2), "the form before opset 6");
  const ValueId src = t.Input(0);
  const Dims repeats = RequiredInput(t, "repeats", 1);
  if (std::ssize(repeats) != t.Info(src).rank())
    t.Fail(InvalidArgument("repeats must have a number for each axis"));
  t.SetOutput(0, t.Apply(Repeat{repeats}, {{"src", src}}));
}

void TranslateExpand(Translation& t) {
  const ValueId src = t.Input(0);
  t.SetOutput(0, t.Expanded(src, RequiredInput(t, "the shape", 1)));
}

template <typename Op>
void TranslateBlocks(Translation& t) {
  const bool channel_major = ChoiceOf(t, "mode", {"DCR", "CRD"}) == 1;
  t.SetOutput(0, t.Apply(Op{Layout::kChannelsFirst, t.Integer("blocksize"), channel_major},
                         {{"src", t.Input(0)}}));
}

}  // namespace

void AddShapeTranslators(Translators& all) {
  all["Constant"] = {TranslateConstant};
  all["ConstantOfShape"] = {TranslateConstantOfShape, {0}};
  all["Range"] = {TranslateRange, {0, 1, 2}};
  all["EyeLike"] = {.translate = TranslateEyeLike, .reads_only_shapes = true};
  all["Shape"] = {.translate = TranslateShape, .reads_only_shapes = true};
  all["Size"] = {.translate = TranslateSize, .reads_only_shapes = true};

  all["Reshape"] = {TranslateReshape, {1}};
  all["Flatten"] = {TranslateFlatten};
  all["Squeeze"] = {TranslateSqueeze, {1}};
  all["Unsqueeze"] = {TranslateUnsqueeze, {1}};
  all["Transpose"] = {TranslateTranspose};
  all["Concat"] = {TranslateConcat};
  all["Split"] = {TranslateSplit, {1}};
  all["Slice"] = {TranslateSlice, {1, 2, 3, 4}};
  all["Pad"] = {TranslatePad, {1, 2, 3}};
  all["CenterCropPad"] = {TranslateCenterCropPad, {1}};
  all["Tile"] = {TranslateTile, {1}};
  all["Expand"] = {TranslateExpand, {1}};
  all["Trilu"] = {TranslateTrilu, {1}};
  all["DepthToSpace"] = {TranslateBlocks<DepthToSpace>};
  all["SpaceToDepth"] = {TranslateBlocks<SpaceToDepth>};
}

}  // namespace tessera::graph::onnx
