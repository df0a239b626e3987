#include "core/ops/pooling.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "core/math.h"
#include "core/ops/checks.h"
#include "core/ops/problem.h"
#include "core/status.h"

namespace tessera {
namespace {

using enum DataType;
using enum Slot::Role;

// This limit keeps the exact arithmetic on positions within 64 bits.
constexpr int64_t kLongestResize = int64_t{1} << 24;
// One work-item sums a whole filter.
constexpr int64_t kMostSmoothing = int64_t{1} << 16;

absl::StatusOr<int64_t> PooledSize(int64_t size, const AxisWindow& window, bool ceil) {
  const int64_t reach = (window.taps - 1) * window.dilation + 1;
  const int64_t padded = window.before + size + window.after;
  TESSERA_RETURN_IF_ERROR(CheckCount("a padded dimension plus the stride", padded + window.stride));
  if (reach > padded && ceil && reach - padded < window.stride) return 1;
  if (reach > padded)
    return InvalidArgument("the kernel reaches over ", reach,
                           " elements, but the padded input has ", padded);
  const int64_t whole = (padded - reach) / window.stride + 1;
  const bool partial =
      (padded - reach) % window.stride != 0 && whole * window.stride < window.before + size;
  return whole + (ceil && partial ? 1 : 0);
}

// The fraction with the least terms that rounds to x, by a descent of the Stern-Brocot tree: `low`
// stays under those numbers and `high` over them, and each in turn moves towards the other.
Resize::Fraction SimplestFraction(float x) {
  if (x == std::floor(x)) return {static_cast<int64_t>(x), 1};
  using Fraction = Resize::Fraction;
  const auto moved = [](const Fraction& from, const Fraction& to, int64_t steps) {
    return Fraction{from.numerator + steps * to.numerator,
                    from.denominator + steps * to.denominator};
  };
  const auto rounded = [](const Fraction& f) {
    return static_cast<float>(static_cast<double>(f.numerator) /
                              static_cast<double>(f.denominator));
  };
  Fraction low = {0, 1};
  Fraction high = {1, 0};
  while (true) {
    const Fraction between = moved(low, high, 1);
    if (rounded(between) == x) return between;
    const bool under = rounded(between) < x;
    Fraction& from = under ? low : high;
    const Fraction& to = under ? high : low;
    const auto stays = [&](int64_t steps) {
      const float next = rounded(moved(from, to, steps));
      return under ? next < x : next > x;
    };
    int64_t steps = 1;
    while (stays(2 * steps)) steps *= 2;
    from = moved(from, to, steps);
  }
}

absl::Status CheckCrop(const Resize& op, const TensorInfos& tensors) {
  const TensorInfo& src = tensors.at("src");
  const TensorInfo* roi = FindSlot(tensors, "roi");
  if (op.coordinates != Resize::Coordinates::kCrop) {
    if (roi == nullptr && op.crop_axes.empty() && op.outside == 0) return absl::OkStatus();
    return InvalidArgument("roi, crop_axes and outside apply only to coordinates=crop");
  }
  if (roi == nullptr) return InvalidArgument("coordinates=crop needs a roi");
  TESSERA_RETURN_IF_ERROR(CheckRank("src", src, 1));
  TESSERA_RETURN_IF_ERROR(CheckAxes("crop_axes", op.crop_axes, src.rank()));
  for (int axis = 0; axis < src.rank(); ++axis) {
    if (!op.Crops(axis) && !op.Keeps(axis, src.dim(axis)))
      return InvalidArgument("axis ", axis, " is resized, so it must be among crop_axes");
  }
  TESSERA_RETURN_IF_ERROR(CheckType("roi", *roi, FloatTypes()));
  return CheckShape("roi", *roi,
                    {2 * (op.crop_axes.empty() ? src.rank() : std::ssize(op.crop_axes))});
}

}  // namespace

const Signature& Pool::signature() {
  static const Signature kSignature = {
      .name = "pool",
      .summary = "max, average or L2 pooling in 1D to 3D, or global",
      .slots = {{"src"}, {"dst", kOutput}, {"indices", kOutput, kS64}},
      .dtypes = RealTypes(),
      .layouts = BothLayouts(),
      .accuracy = absl::StrCat(kTrackedAccuracy, "; max exact"),
      .compute_library = "CLPoolingLayer, CLPooling3dLayer",
      .onnx = "MaxPool, AveragePool, LpPool, GlobalMaxPool, GlobalAveragePool"};
  return kSignature;
}

void Pool::Visit(AttributeVisitor& visitor) {
  visitor.Enum("function", function, {"max", "average", "l2", "rms"});
  VisitLayout(visitor, layout);
  visitor.List("kernel", kernel);
  visitor.List("stride", stride);
  visitor.List("dilation", dilation);
  visitor.List("pad", pad);
  visitor.Flag("ceil", ceil);
  visitor.Flag("count_padding", count_padding);
  visitor.Flag("with_indices", with_indices);
}

std::vector<AxisWindow> Pool::Windows(const Dims& shape) const {
  const auto of = [](const Dims& list, size_t i) { return list[list.size() == 1 ? 0 : i]; };
  std::vector<AxisWindow> windows(shape.size());
  const size_t spatial = shape.size() - 2;
  for (size_t i = 0; i < spatial; ++i) {
    const size_t axis = FirstSpatialAxis(layout) + i;
    windows[axis] = {kernel.empty() ? shape[axis] : of(kernel, i), of(stride, i), of(dilation, i),
                     of(pad, i), of(pad, spatial + i)};
  }
  return windows;
}

absl::StatusOr<TensorInfos> Pool::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  TESSERA_RETURN_IF_ERROR(CheckRank("src", src, 3, 5));
  const int spatial = src.rank() - 2;
  if (!kernel.empty()) {
    TESSERA_RETURN_IF_ERROR(CheckList("kernel", kernel, spatial, 1, /*short_length=*/1));
  } else if (stride != Dims{1} || dilation != Dims{1} || pad != Dims{0}) {
    return InvalidArgument("stride, dilation and pad need a kernel");
  }
  TESSERA_RETURN_IF_ERROR(CheckList("stride", stride, spatial, 1, /*short_length=*/1));
  TESSERA_RETURN_IF_ERROR(CheckList("dilation", dilation, spatial, 1, /*short_length=*/1));
  TESSERA_RETURN_IF_ERROR(CheckList("pad", pad, 2 * spatial, 0, /*short_length=*/1));
  const std::vector<AxisWindow> windows = Windows(src.shape);
  Dims shape = src.shape;
  int64_t taps = 1;
  for (int axis = FirstSpatialAxis(layout); axis < FirstSpatialAxis(layout) + spatial; ++axis) {
    if (src.dim(axis) == 0)
      return InvalidArgument("src is ", FormatDims(src.shape),
                             ", but its images must not be empty");
    TESSERA_ASSIGN_OR_RETURN(shape[axis], PooledSize(src.dim(axis), windows[axis], ceil));
    taps = SaturatingMultiply(taps, windows[axis].taps);
  }
  TESSERA_RETURN_IF_ERROR(CheckCount("the number of taps", taps));
  TESSERA_RETURN_IF_ERROR(CheckCount("the batch times the channels",
                                     src.dim(0) * src.dim(ChannelAxis(layout, src.rank()))));
  TESSERA_ASSIGN_OR_RETURN(TensorInfos outputs, RealOutputs(signature(), tensors, shape));
  if (!with_indices) return outputs;
  if (function != Function::kMax)
    return InvalidArgument("with_indices applies only to function=max");
  TESSERA_RETURN_IF_ERROR(
      CheckCount("with indices, the number of elements in src", src.elements()));
  TESSERA_ASSIGN_OR_RETURN(outputs["indices"], IndexOutput(tensors, "indices", shape));
  return outputs;
}

const Signature& MaxUnpool::signature() {
  static const Signature kSignature = {
      .name = "max_unpool",
      .summary = "puts maxima back where pooling found them",
      .slots = {{"src"}, {"indices", kInput, kS64}, {"dst", kOutput}},
      .dtypes = RealTypes(),
      .compute_library = "CLMaxUnpoolingLayer",
      .onnx = "MaxUnpool"};
  return kSignature;
}

void MaxUnpool::Visit(AttributeVisitor& visitor) {
  visitor.List("shape", shape);
  VisitOutOfRange(visitor, out_of_range);
}

absl::StatusOr<TensorInfos> MaxUnpool::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  TESSERA_RETURN_IF_ERROR(CheckType("src", src, signature().dtypes));
  TESSERA_RETURN_IF_ERROR(CheckType("indices", tensors.at("indices"), {kS64, kS32}));
  TESSERA_RETURN_IF_ERROR(CheckShape(tensors, "indices", src.shape));
  if (shape.size() != src.shape.size())
    return InvalidArgument("shape must give dst's ", src.rank(), " dimensions");
  TESSERA_RETURN_IF_ERROR(CheckList("shape", shape, src.rank(), 0, /*short_length=*/1));
  TESSERA_RETURN_IF_ERROR(CheckCount("the number of elements in dst", SaturatingProduct(shape)));
  if (out_of_range != OutOfRange::kSkip && SaturatingProduct(shape) == 0 && src.elements() > 0)
    return InvalidArgument("dst is empty, so every index is out of range");
  return MovementOutputs(tensors, shape);
}

const Signature& Resize::signature() {
  static const Signature kSignature = {
      .name = "resize",
      .summary = "nearest, linear or cubic interpolation along any axes",
      .slots = {{"src"}, {"roi", kOptionalInput, kF32}, {"dst", kOutput}},
      .dtypes = RealTypes(),
      .accuracy = absl::StrCat(kTrackedAccuracy, "; nearest exact"),
      .compute_library = "CLScale",
      .onnx = "Resize, Upsample"};
  return kSignature;
}

void Resize::Visit(AttributeVisitor& visitor) {
  visitor.Enum("function", function, {"nearest", "linear", "cubic"});
  visitor.List("shape", shape);
  visitor.Reals("scales", scales);
  visitor.Enum("coordinates", coordinates,
               {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric",
                "half_pixel_ahead", "half_pixel_symmetric", "crop"});
  visitor.Enum("rounding", rounding, {"half_down", "half_up", "floor", "ceil"});
  visitor.Real("cubic_a", cubic_a);
  visitor.Flag("exclude_outside", exclude_outside);
  visitor.Flag("antialias", antialias);
  visitor.List("crop_axes", crop_axes);
  visitor.Real("outside", outside);
}

int64_t Resize::Length(size_t axis, int64_t inputs) const {
  if (!shape.empty()) return shape[axis];
  if (scales[axis] == 1) return inputs;
  const auto product = static_cast<float>(static_cast<double>(inputs) * scales[axis]);
  return static_cast<int64_t>(std::min(product, 0x1p40f));
}

Resize::Fraction Resize::Scale(size_t axis, int64_t inputs) const {
  if (scales.empty()) return {shape[axis], inputs};
  return SimplestFraction(std::min(scales[axis], 0x1p31f));
}

bool Resize::Keeps(size_t axis, int64_t inputs) const {
  return Length(axis, inputs) == inputs && (scales.empty() || scales[axis] == 1) && !Crops(axis);
}

bool Resize::Crops(size_t axis) const {
  const auto rank = static_cast<int>(std::max(shape.size(), scales.size()));
  return coordinates == Coordinates::kCrop &&
         (crop_axes.empty() || HasAxis(crop_axes, static_cast<int>(axis), rank));
}

bool Resize::Smooths(size_t axis, int64_t inputs) const {
  return antialias && function != Function::kNearest &&
         (scales.empty() ? shape[axis] < inputs : scales[axis] < 1);
}

absl::StatusOr<TensorInfos> Resize::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  const size_t rank = src.shape.size();
  if ((!shape.empty() && shape.size() != rank) || (!scales.empty() && scales.size() != rank) ||
      shape.size() + scales.size() < rank) {
    return InvalidArgument("give shape or scales, with a number for each of src's ", rank, " axes");
  }
  TESSERA_RETURN_IF_ERROR(CheckFinite("cubic_a", cubic_a));
  for (const float scale : scales) TESSERA_RETURN_IF_ERROR(CheckFinite("scales", scale, 0x1p-31f));
  TESSERA_RETURN_IF_ERROR(CheckCrop(*this, tensors));
  Dims sizes = src.shape;
  for (int axis = 0; axis < src.rank(); ++axis) {
    if (Keeps(axis, src.dim(axis))) continue;
    sizes[axis] = Length(axis, src.dim(axis));
    TESSERA_RETURN_IF_ERROR(CheckRange("a resized dimension", sizes[axis], 0, kLongestResize));
    if (src.dim(axis) == 0 && sizes[axis] > 0)
      return InvalidArgument("axis ", axis, " of src is empty, so it cannot grow");
    if (antialias || Crops(axis)) {
      TESSERA_RETURN_IF_ERROR(
          CheckRange("a cropped or antialiased dimension", src.dim(axis), 0, kLongestResize));
    }
    if (sizes[axis] == 0 || !Smooths(axis, src.dim(axis))) continue;
    if (const Fraction s = Scale(axis, src.dim(axis)); s.denominator > kMostSmoothing * s.numerator)
      return InvalidArgument("with antialias, axis ", axis, " may shrink at most ", kMostSmoothing,
                             " times");
  }
  return RealOutputs(signature(), tensors, sizes);
}

}  // namespace tessera
