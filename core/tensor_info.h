// A tensor's descriptor: its type, shape, strides, storage and quantization, but not its data.
// Kernels are chosen from this alone.
//
// Shapes are outermost first. Element (i0, i1, ...) lies at offset + sum(i * stride), counted in
// elements from the start of the tensor's memory. There is no hidden padding.

#ifndef TESSERA_CORE_TENSOR_INFO_H_
#define TESSERA_CORE_TENSOR_INFO_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/data_type.h"
#include "core/quantization.h"

namespace tessera {

using Dims = std::vector<int64_t>;

inline constexpr int kMaxRank = 8;

// The elements in one pixel of an image.
inline constexpr int kPixelLanes = 4;

enum class Storage {
  kBuffer,
  // An RGBA 2D image. A row of pixels holds the innermost dimension, four elements to a pixel with
  // the last pixel padded, and the outer dimensions fold into the height. Dense, with offset 0.
  kImage2d,
  // An RGBA 1D image over a buffer: element i of the buffer is lane i % 4 of pixel i / 4.
  kImage1d,
  // As kImage2d, with no padded pixel, but the image lies over a buffer whose rows have a pitch
  // that the device accepts. Needs cl_khr_image2d_from_buffer.
  kImage2dOverBuffer,
};

// Kernels cannot tell the two kinds of 2D image apart.
constexpr bool IsImage2d(Storage storage) {
  return storage == Storage::kImage2d || storage == Storage::kImage2dOverBuffer;
}

enum class Layout { kChannelsLast, kChannelsFirst };

// In [batch, channels, spatial...] or [batch, spatial..., channels].
constexpr int ChannelAxis(Layout layout, int rank) {
  return layout == Layout::kChannelsLast ? rank - 1 : 1;
}
constexpr int FirstSpatialAxis(Layout layout) { return layout == Layout::kChannelsLast ? 1 : 2; }

struct TensorInfo {
  TensorInfo() = default;
  // Dense and row-major.
  TensorInfo(DataType dtype, Dims shape);

  int rank() const { return static_cast<int>(shape.size()); }
  // A negative axis counts from the innermost, which is -1.
  int64_t dim(int axis) const { return shape[axis < 0 ? axis + rank() : axis]; }
  int64_t stride(int axis) const { return strides[axis < 0 ? axis + rank() : axis]; }
  int64_t elements() const;
  // Elements from the start of the memory to just past the last one; 0 for an empty tensor.
  int64_t span() const;
  int64_t span_bytes() const { return span() * SizeOf(dtype); }
  bool dense() const;
  // Whether two elements may share an address. Such a tensor can be read but not written.
  bool overlaps_itself() const;

  // Checks rank, signs, overflow, quantization and the storage's rules. The accessors above may be
  // used only on a valid TensorInfo.
  absl::Status Validate() const;

  // Views of the same memory. Like the accessors, they work at any rank, even above kMaxRank.
  absl::StatusOr<TensorInfo> Slice(int axis, int64_t start, int64_t end, int64_t step = 1) const;
  absl::StatusOr<TensorInfo> Permute(const std::vector<int>& axes) const;
  absl::StatusOr<TensorInfo> Reshape(const Dims& new_shape) const;  // Fails if it needs a copy.
  absl::StatusOr<TensorInfo> BroadcastTo(const Dims& new_shape) const;

  friend bool operator==(const TensorInfo&, const TensorInfo&) = default;

  DataType dtype = DataType::kF32;
  Dims shape;
  Dims strides;  // Never negative.
  int64_t offset = 0;
  Storage storage = Storage::kBuffer;
  Quantization quantization;
  // The data is there when a plan is bound and does not change afterwards, so it can be packed
  // once.
  bool constant = false;
  // Bytes to which the start of the memory is aligned. Only wrapped host memory may have fewer.
  int base_alignment = 128;
  // Internal. If set on an f16 output, storing a finite number that rounds to infinity is an error.
  bool checks_overflow = false;
};

// An operator's tensors, by slot name.
using TensorInfos = std::map<std::string, TensorInfo, std::less<>>;

// "2x3x4"; rank 0 is "scalar".
std::string FormatDims(const Dims& dims);
absl::StatusOr<Dims> ParseDims(absl::string_view text);

// The shape to which both broadcast, by NumPy's rule.
absl::StatusOr<Dims> BroadcastShapes(const Dims& a, const Dims& b);

// Whether each row of the innermost dimension is whole RGBA pixels; otherwise why not.
absl::Status CheckWholePixels(const TensorInfo& info);

absl::string_view NameOf(Storage storage);  // "buffer", "image2d", "image1d", "image2d_buffer".
absl::string_view NameOf(Layout layout);    // "nhwc", "nchw".

}  // namespace tessera

#endif  // TESSERA_CORE_TENSOR_INFO_H_
