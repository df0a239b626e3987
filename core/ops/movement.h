// Operators that move elements of any type, bit for bit. Outputs have src's type and quantization.
//
// A negative axis counts from the innermost. To move nothing, take a view instead: TensorInfo has
// Reshape, Permute, Slice and BroadcastTo, and every operator reads and writes views.

#ifndef TESSERA_CORE_OPS_MOVEMENT_H_
#define TESSERA_CORE_OPS_MOVEMENT_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera {

// "reshape": the same elements in row-major order. It also flattens, and copies between layouts.
struct Reshape {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Dims shape = {-1};  // One dimension may be -1, and is then inferred.
};

// "permute": axis i of dst is axis axes[i] of src.
struct Permute {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Dims axes;  // Empty reverses them.
};

// "slice": as in ONNX, along each listed axis. Negative positions count from the end, positions
// outside are clamped, and a negative step runs backwards.
struct Slice {
  struct Range {
    int64_t start = 0;
    int64_t count = 0;
    int64_t step = 1;
  };

  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  // One for each axis of a valid problem's src.
  std::vector<Range> Ranges(const Dims& shape) const;

  // The lists that are not empty have one length.
  Dims starts;  // Empty for the first elements in the step's direction.
  Dims ends;    // Empty to go past the last.
  Dims steps;   // Empty for 1.
  Dims axes;    // Empty for the first axes.
};

// "tile": src repeated along each axis.
struct Repeat {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Dims repeats;  // One for each axis.
};

// "pad": adds elements before, after and between those of each axis. A negative amount crops.
struct Pad {
  enum class Mode {
    kConstant,   // v v | a b c | v v
    kReflect,    // c b | a b c | b a
    kSymmetric,  // b a | a b c | c b
    kEdge,       // a a | a b c | c c
    kWrap,       // b c | a b c | a b
  };
  // An optional double that reads as 0 if it was not given.
  struct Value {
    Value() = default;
    Value(double number) : given(number) {}                // NOLINT(google-explicit-constructor)
    operator double() const { return given.value_or(0); }  // NOLINT(google-explicit-constructor)

    std::optional<double> given;  // Internal.
  };

  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  void Complete(const TensorInfos& tensors);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  // Each has a number for each axis, or is empty for zeros.
  Dims before;
  Dims after;
  Dims between;  // Only with kConstant.
  Mode mode = Mode::kConstant;
  Value value;  // As stored. By default real zero, which is a quantized tensor's zero point.
};

inline constexpr int kMaxParts = 64;

// "concat": src0, src1, ... joined along an axis. An 8 or 16-bit input whose scale or zero point
// differs from dst's is requantized, as by "quantize". A dst that is not given spans the real
// numbers of all inputs.
struct Concat {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t axis = 0;
  bool stack = false;  // The inputs have one shape, and `axis` is a new one.
};

// "split": src cut along an axis into dst0, dst1, ...
struct Split {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t axis = 0;
  Dims sizes;  // Empty unstacks: there is a part for each position, and the parts lack the axis.
};

// "space_to_depth": each block x block patch of pixels becomes one pixel's channels.
struct SpaceToDepth {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Layout layout = Layout::kChannelsLast;
  int64_t block = 2;
  // The deep channels are in the order [channel, y, x], ONNX's CRD, and not [y, x, channel].
  bool channel_major = false;
};

// "depth_to_space": the reverse.
struct DepthToSpace {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Layout layout = Layout::kChannelsLast;
  int64_t block = 2;
  bool channel_major = false;
};

// "space_to_batch": pads with real zeros, and makes an image of each position within a block. dst's
// images are in the order [y, x, image].
struct SpaceToBatch {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Layout layout = Layout::kChannelsLast;
  std::array<int64_t, 2> block = {2, 2};      // Height, width.
  std::array<int64_t, 4> pad = {0, 0, 0, 0};  // Top, left, bottom, right.
};

// "batch_to_space": the reverse.
struct BatchToSpace {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Layout layout = Layout::kChannelsLast;
  std::array<int64_t, 2> block = {2, 2};
  std::array<int64_t, 4> crop = {0, 0, 0, 0};
};

// "channel_shuffle": transposes the channels, seen as [groups, channels / groups].
struct ChannelShuffle {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Layout layout = Layout::kChannelsLast;
  int64_t groups = 1;
};

// "fill": element i, in row-major order, is value + i * step. Floats take one fused f32 step, and
// integers wrap.
struct Sequence {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Dims shape;
  double value = 0;
  double step = 0;
};

// "triangular": keeps the elements of each matrix on one side of a diagonal and on it, and sets the
// others to real zero.
struct Triangular {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  bool upper = true;
  int64_t diagonal = 0;  // The column minus the row.
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_MOVEMENT_H_
