#include "core/ops/sampling.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/math.h"
#include "core/ops/checks.h"
#include "core/ops/problem.h"
#include "core/status.h"

namespace tessera {
namespace {

// f32 holds half of such a size, and the kernels' positions stay within 32 bits.
constexpr int64_t kLongestSampledSide = int64_t{1} << 24;
constexpr int64_t kLongestDeformedReach = int64_t{1} << 29;

int64_t OneForAll(const Dims& list, size_t i) { return list[list.size() == 1 ? 0 : i]; }

template <typename Op>
void VisitSlidingWindow(Op& op, AttributeVisitor& visitor) {
  visitor.List("kernel", op.kernel);
  visitor.List("stride", op.stride);
  visitor.List("dilation", op.dilation);
  visitor.List("pad", op.pad);
}

template <typename Op>
absl::Status CheckSlidingWindow(const Op& op, size_t axes, size_t pads) {
  TESSERA_RETURN_IF_ERROR(CheckList("kernel", op.kernel, axes, 1, /*short_length=*/1));
  TESSERA_RETURN_IF_ERROR(CheckList("stride", op.stride, axes, 1, /*short_length=*/1));
  TESSERA_RETURN_IF_ERROR(CheckList("dilation", op.dilation, axes, 1, /*short_length=*/1));
  return CheckList("pad", op.pad, pads, 0, /*short_length=*/1);
}

// Checks src, and the slot that says where to sample it.
absl::Status CheckSampledImages(const TensorInfos& tensors, Layout layout,
                                const std::string& slot) {
  const TensorInfo& src = tensors.at("src");
  const TensorInfo& positions = tensors.at(slot);
  TESSERA_RETURN_IF_ERROR(CheckRank("src", src, 3, 5));
  TESSERA_RETURN_IF_ERROR(CheckRank(slot, positions, src.rank(), src.rank()));
  for (int i = 0; i < src.rank() - 2; ++i) {
    TESSERA_RETURN_IF_ERROR(
        CheckRange("a side of src", src.dim(FirstSpatialAxis(layout) + i), 1, kLongestSampledSide));
  }
  return CheckType(slot, positions, FloatTypes());
}

}  // namespace

const Signature& GridSample::signature() {
  static const Signature kSignature = {
      .name = "grid_sample",
      .summary = "interpolates images at the points of a grid, in 1D to 3D",
      .slots = {{"src"}, {"grid"}, {"dst", Slot::Role::kOutput}},
      .dtypes = FloatTypes(),
      .layouts = BothLayouts(),
      .accuracy = absl::StrCat(kTrackedAccuracy, "; nearest exact"),
      .onnx = "GridSample"};
  return kSignature;
}

void GridSample::Visit(AttributeVisitor& visitor) {
  visitor.Enum("function", function, {"linear", "nearest", "cubic"});
  VisitLayout(visitor, layout);
  visitor.Enum("padding", padding, {"zeros", "border", "reflection"});
  visitor.Flag("align_corners", align_corners);
}

absl::StatusOr<TensorInfos> GridSample::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckSampledImages(tensors, layout, "grid"));
  Dims shape = tensors.at("src").shape;
  Dims points = tensors.at("grid").shape;
  points.front() = shape[0];
  points.back() = std::ssize(shape) - 2;
  TESSERA_RETURN_IF_ERROR(CheckShape(tensors, "grid", points));
  std::copy(points.begin() + 1, points.end() - 1, shape.begin() + FirstSpatialAxis(layout));
  return RealOutputs(signature(), tensors, std::move(shape));
}

const Signature& DeformPatches::signature() {
  static const Signature kSignature = {
      .name = "deform_patches",
      .summary = "samples the patches of a deformable convolution, in 1D to 3D",
      .slots = {{"src"},
                {"offsets"},
                {"mask", Slot::Role::kOptionalInput},
                {"dst", Slot::Role::kOutput}},
      .dtypes = FloatTypes(),
      .layouts = BothLayouts(),
      .accuracy = kTrackedAccuracy,
      .onnx = "DeformConv"};
  return kSignature;
}

void DeformPatches::Visit(AttributeVisitor& visitor) {
  VisitLayout(visitor, layout);
  VisitSlidingWindow(*this, visitor);
  visitor.Integer("groups", groups);
}

AxisWindow DeformPatches::Window(size_t axis) const {
  return {OneForAll(kernel, axis), OneForAll(stride, axis), OneForAll(dilation, axis),
          OneForAll(pad, axis)};
}

absl::StatusOr<TensorInfos> DeformPatches::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckSampledImages(tensors, layout, "offsets"));
  const TensorInfo& src = tensors.at("src");
  const int axes = src.rank() - 2;
  const int channel_axis = ChannelAxis(layout, src.rank());
  TESSERA_RETURN_IF_ERROR(CheckSlidingWindow(*this, axes, axes));
  TESSERA_RETURN_IF_ERROR(CheckRange("groups", groups, 1, kDimensionLimit - 1));
  if (src.dim(channel_axis) % groups != 0)
    return InvalidArgument("groups=", groups, " must divide the channels, ", src.dim(channel_axis));
  Dims shape = src.shape;
  Dims factors = tensors.at("offsets").shape;
  factors[0] = shape[0];
  factors[channel_axis] = groups;
  for (int i = 0; i < axes; ++i) {
    const int axis = FirstSpatialAxis(layout) + i;
    const AxisWindow window = Window(i);
    shape[axis] = SaturatingMultiply(factors[axis], window.taps);
    TESSERA_RETURN_IF_ERROR(CheckCount("the outputs times the kernel", shape[axis]));
    TESSERA_RETURN_IF_ERROR(CheckRange("the windows' reach, with the padding",
                                       std::max<int64_t>(factors[axis] - 1, 0) * window.stride +
                                           (window.taps - 1) * window.dilation + window.before,
                                       0, kLongestDeformedReach));
    factors[channel_axis] = SaturatingMultiply(factors[channel_axis], window.taps);
  }
  TESSERA_RETURN_IF_ERROR(CheckCount("groups times the taps", factors[channel_axis]));
  if (const TensorInfo* mask = FindSlot(tensors, "mask"))
    TESSERA_RETURN_IF_ERROR(CheckType("mask", *mask, FloatTypes()));
  Dims offsets = factors;
  offsets[channel_axis] *= axes;
  TESSERA_RETURN_IF_ERROR(CheckShape(tensors, "offsets", offsets));
  TESSERA_RETURN_IF_ERROR(CheckShape(tensors, "mask", factors));
  return RealOutputs(signature(), tensors, std::move(shape));
}

const Signature& Col2Im::signature() {
  static const Signature kSignature = {.name = "col2im",
                                       .summary = "sums sliding blocks into images",
                                       .slots = {{"src"}, {"dst", Slot::Role::kOutput}},
                                       .dtypes = FloatTypes(),
                                       .accuracy = kTrackedAccuracy,
                                       .onnx = "Col2Im"};
  return kSignature;
}

void Col2Im::Visit(AttributeVisitor& visitor) {
  visitor.List("shape", shape);
  VisitSlidingWindow(*this, visitor);
}

AxisWindow Col2Im::Window(size_t axis) const {
  return {OneForAll(kernel, axis), OneForAll(stride, axis), OneForAll(dilation, axis),
          OneForAll(pad, axis), OneForAll(pad, shape.size() + axis)};
}

int64_t Col2Im::Blocks(size_t axis) const {
  const AxisWindow window = Window(axis);
  const int64_t spare =
      window.before + shape[axis] + window.after - (window.taps - 1) * window.dilation - 1;
  return spare < 0 ? 0 : spare / window.stride + 1;
}

absl::StatusOr<TensorInfos> Col2Im::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  TESSERA_RETURN_IF_ERROR(CheckRank("src", src, 3, 3));
  if (shape.empty() || shape.size() > kMaxRank - 2)
    return InvalidArgument("shape must give the image's 1 to ", kMaxRank - 2, " dimensions");
  TESSERA_RETURN_IF_ERROR(CheckList("shape", shape, shape.size(), 0));
  TESSERA_RETURN_IF_ERROR(CheckSlidingWindow(*this, shape.size(), 2 * shape.size()));
  int64_t taps = 1;
  int64_t blocks = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const AxisWindow window = Window(axis);
    TESSERA_RETURN_IF_ERROR(CheckCount(
        "a padded dimension plus the stride or dilation",
        window.before + shape[axis] + window.after + std::max(window.stride, window.dilation)));
    taps = SaturatingMultiply(taps, window.taps);
    blocks = SaturatingMultiply(blocks, Blocks(axis));
  }
  TESSERA_RETURN_IF_ERROR(CheckCount("the number of taps", taps));
  if (src.dim(1) % taps != 0 || src.dim(2) != blocks) {
    return InvalidArgument("src is ", FormatDims(src.shape), ", but must have a multiple of ", taps,
                           " rows, for the taps, and ", blocks, " columns, for the blocks");
  }
  Dims images = {src.dim(0), src.dim(1) / taps};
  for (const int64_t size : shape) images.push_back(size);
  return RealOutputs(signature(), tensors, std::move(images));
}

}  // namespace tessera
