// Pooling and resizing. They compute in f32, and round once.
// u8 and s8 stand for real numbers, and dst may have a scale of its own.

#ifndef TESSERA_CORE_OPS_POOLING_H_
#define TESSERA_CORE_OPS_POOLING_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera {

// Along one axis, output i sees the inputs i * stride - before + t * dilation, for t below `taps`.
struct AxisWindow {
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;

  friend bool operator==(const AxisWindow&, const AxisWindow&) = default;
};

// "pool", over one, two or three spatial axes. Padding holds no elements, so a window that lies
// wholly in it has a max of minus infinity, at index -1, and is otherwise 0.
struct Pool {
  enum class Function {
    kMax,  // NaN if any element is.
    kAverage,
    kL2,   // The root of the sum of squares.
    kRms,  // The root of the mean square.
  };

  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  // One for each axis of a valid problem's src.
  std::vector<AxisWindow> Windows(const Dims& shape) const;

  Function function = Function::kMax;
  Layout layout = Layout::kChannelsLast;
  // In each list, one number stands for all.
  Dims kernel;  // Empty pools the whole image.
  Dims stride = {1};
  Dims dilation = {1};
  Dims pad = {0};  // Before each axis, then after each.
  // Rounds the output size up, as ONNX's ceil_mode does. The last window may then extend beyond the
  // padding, provided that it starts before it. It may be the only window.
  bool ceil = false;
  bool count_padding = false;  // Averages count the padding in their divisors.
  // Adds the output `indices`, of s64 or s32: the row-major index in src of each first maximum.
  bool with_indices = false;
};

// "max_unpool": dst is real zero, except that each element of src lies at the row-major index that
// `indices` gives. Of two with one index, either may stay.
struct MaxUnpool {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Dims shape;                                    // dst's.
  OutOfRange out_of_range = OutOfRange::kError;  // Every negative index is out of range.
};

// "resize": interpolates along any axes, as ONNX's Resize does. Positions outside are clamped.
//
// Positions are exact. A scale stands for the simplest fraction that rounds to it, so 0.2 is 1/5
// and not the f32 just above that, whose multiples would miss each pixel's edge.
//
// With kCrop, and only then, there is an input `roi` of any float type. It has the start of each of
// `crop_axes` and then the end of each, where 0 is the first element and 1 the last. Output x lies
// at start * (n - 1) + x * (end - start) * (n - 1) / (m - 1), with each step rounded to f32, and
// the last two left out if m is n. The last output lies on the end, and a single one midway.
struct Resize {
  enum class Function { kNearest, kLinear, kCubic };
  // Where output x of m lies among n inputs, with s the scale.
  enum class Coordinates {
    kHalfPixel,           // (x + 0.5) / s - 0.5
    kPytorchHalfPixel,    // The same, but 0 if m is 1.
    kAlignCorners,        // x * (n - 1) / (m - 1)
    kAsymmetric,          // x / s
    kHalfPixelAhead,      // (x + 0.5) / s
    kHalfPixelSymmetric,  // (x + 0.5 - m / 2) / s + n / 2 - 0.5, so that the centres meet.
    kCrop,                // Evenly across `roi`.
  };
  enum class Rounding { kHalfDown, kHalfUp, kFloor, kCeil };
  struct Fraction {
    int64_t numerator = 1;
    int64_t denominator = 1;
  };

  // Along an axis with more outputs, weights are computed in f32 as they are needed.
  static constexpr int64_t kLongestTable = int64_t{1} << 16;

  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  // These take an axis of a valid problem, and src's size along it. Length is dst's size.
  int64_t Length(size_t axis, int64_t inputs) const;
  Fraction Scale(size_t axis, int64_t inputs) const;
  bool Keeps(size_t axis, int64_t inputs) const;  // Whether each element stays as it is.
  bool Crops(size_t axis) const;
  // Whether `antialias` widens the filter.
  bool Smooths(size_t axis, int64_t inputs) const;

  Function function = Function::kNearest;
  // Give one of the two or both, with a number for each axis.
  Dims shape;                 // dst's. Without it, each m is floor(n * s), multiplied in f32.
  std::vector<float> scales;  // Without them, each s is m / n.
  Coordinates coordinates = Coordinates::kHalfPixel;
  Rounding rounding = Rounding::kHalfDown;  // For kNearest.
  float cubic_a = -0.75f;
  bool exclude_outside = false;  // Taps outside are dropped, and the others weigh more.
  // Along an axis whose s is below 1, the linear or cubic filter is 1 / s times as wide, and its
  // weights are scaled to a sum of 1. With exclude_outside, that is what Pillow and PyTorch do.
  bool antialias = false;
  // These two are for kCrop.
  Dims crop_axes;     // Empty means all. No other axis may change.
  float outside = 0;  // The result wherever a position is not within src.
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_POOLING_H_
