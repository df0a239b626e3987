// Sampling images at positions that are data, and summing patches into images. These operators take
// floats, compute in f32, and round once. Positions may have any float type.
//
// A position is clamped to 2^30 pixels on either side, and NaN counts as minus infinity.
// In the lists of a window, one number stands for all.

#ifndef TESSERA_CORE_OPS_SAMPLING_H_
#define TESSERA_CORE_OPS_SAMPLING_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "core/ops/operator.h"
#include "core/ops/pooling.h"
#include "core/tensor_info.h"

namespace tessera {

inline constexpr double kFarthestSample = 0x1p30;

// "grid_sample", over r = 1 to 3 spatial axes, as in PyTorch and ONNX.
//   src   [n, sizes..., c], in `layout`
//   grid  [n, outputs..., r]; each point lists its coordinates from the innermost axis: x, y, z
//   dst   [n, outputs..., c], in `layout`
// Along an axis of s pixels, the coordinate g lies at (g + 1) * (s / 2) - 0.5, with each step
// rounded to f32. So -1 and 1 are the image's edges.
struct GridSample {
  enum class Function {
    kLinear,
    kNearest,  // A tie goes to the even position, before any padding.
    kCubic,    // Keys' kernel, with a = -0.75.
  };
  // What lies outside the image: zeros, the nearest pixel, or the image mirrored at -1 and 1.
  enum class Padding { kZeros, kBorder, kReflection };

  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Function function = Function::kLinear;
  Layout layout = Layout::kChannelsLast;
  Padding padding = Padding::kZeros;
  // g lies at (g + 1) * ((s - 1) / 2), so -1 and 1 are the centres of the outermost pixels.
  bool align_corners = false;
};

// "deform_patches", over r = 1 to 3 spatial axes: the pixels that a deformable convolution
// multiplies. Each output's patch is a tile of dst, so convolving dst with a stride of `kernel` and
// no padding completes it.
//   src      [n, sizes..., c]
//   offsets  [n, outputs..., groups * taps * r]; each tap's offsets, from the outermost axis: y, x
//   mask     optional; [n, outputs..., groups * taps]; a factor for each tap
//   dst      [n, outputs * kernel..., c]
// All are in `layout`. Along each axis, element i * kernel + t of dst is src at
// i * stride - pad + t * dilation + offset, interpolated linearly, with zeros outside.
struct DeformPatches {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  // Along a spatial axis of a valid problem. The offsets' shape stands for the padding after it.
  AxisWindow Window(size_t axis) const;

  Layout layout = Layout::kChannelsLast;
  Dims kernel = {1};
  Dims stride = {1};
  Dims dilation = {1};
  Dims pad = {0};      // Before each axis.
  int64_t groups = 1;  // Each group of consecutive channels has its own offsets and mask.
};

// "col2im", which PyTorch calls fold, over any number of spatial axes.
//   src  [n, c * taps, blocks], with the taps and the blocks each in row-major order
//   dst  [n, c, shape...]
// Along each axis, tap t of block b is added to dst at b * stride - pad_before + t * dilation. The
// blocks are all those that fit the padded image. An element that none reaches is 0.
struct Col2Im {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  // These take a spatial axis of a valid problem.
  AxisWindow Window(size_t axis) const;
  int64_t Blocks(size_t axis) const;

  Dims shape;  // The image's.
  Dims kernel = {1};
  Dims stride = {1};
  Dims dilation = {1};
  Dims pad = {0};  // Before each axis, then after each.
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_SAMPLING_H_
