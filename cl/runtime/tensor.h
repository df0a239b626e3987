// Device memory seen through a TensorInfo.
//
// A Tensor is a reference: copies and views share the memory, which lives as long as any of them.
// Transfers run after everything on the context's queue, and return when the host's data may be
// used. On the host's side their elements are dense and row-major, whatever the tensor's strides.
// A download or a mapping fails if a kernel that it waits for aborted or raised a fault.

#ifndef TESSERA_CL_RUNTIME_TENSOR_H_
#define TESSERA_CL_RUNTIME_TENSOR_H_

#include <CL/cl.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "cl/abi/kernel_source.h"
#include "cl/runtime/context.h"
#include "cl/runtime/handle.h"
#include "core/data_type.h"
#include "core/host_tensor.h"
#include "core/status.h"
#include "core/tensor_info.h"

namespace tessera {

template <typename T>
constexpr DataType DataTypeOf() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "No tensor has this type.");
  constexpr bool kSigned = std::is_signed_v<T>;
  if (std::is_same_v<T, float>) return DataType::kF32;
  if (std::is_same_v<T, double>) return DataType::kF64;
  if (std::is_same_v<T, bool>) return DataType::kBool;
  if (sizeof(T) == 1) return kSigned ? DataType::kS8 : DataType::kU8;
  if (sizeof(T) == 2) return kSigned ? DataType::kS16 : DataType::kU16;
  if (sizeof(T) == 4) return kSigned ? DataType::kS32 : DataType::kU32;
  return kSigned ? DataType::kS64 : DataType::kU64;
}

// A vector, array or span of a type that DataTypeOf knows.
template <typename Array>
concept TypedArray =
    std::is_arithmetic_v<std::remove_reference_t<decltype(*std::data(std::declval<Array&>()))>>;

template <TypedArray Array>
inline constexpr DataType kElementType =
    DataTypeOf<std::remove_cvref_t<decltype(*std::data(std::declval<Array&>()))>>();

// A tensor's memory in the host's address space. No kernel may use the tensor meanwhile.
class Mapping {
 public:
  Mapping(Mapping&&) = default;
  Mapping& operator=(Mapping&&) = delete;
  ~Mapping() { Unmap().IgnoreError(); }

  // Where the elements lie in bytes(). The offset is 0.
  const TensorInfo& info() const { return info_; }
  std::span<std::byte> bytes() const { return bytes_; }
  // Ends the mapping early, to learn whether that failed.
  absl::Status Unmap();

 private:
  friend class Tensor;
  Mapping(Context context, MemoryHandle memory, TensorInfo info, std::span<std::byte> bytes);

  Context context_;
  MemoryHandle memory_;  // Null when nothing is mapped.
  TensorInfo info_;
  std::span<std::byte> bytes_;
};

// Where a tensor's memory starts. Tensors with different owners never overlap.
struct MemoryOrigin {
  cl_mem owner = nullptr;  // An image, or a buffer that is no sub-buffer. Null for host memory.
  int64_t byte = 0;        // In the owner, or else the host address.
};

class Tensor {
 public:
  // New, uninitialised memory for `info`, with its offset and gaps.
  static absl::StatusOr<Tensor> Allocate(const Context& context, TensorInfo info);
  // New memory that holds a copy.
  static absl::StatusOr<Tensor> Copy(const Context& context, const HostTensor& values);
  template <TypedArray Array>
  static absl::StatusOr<Tensor> Copy(const Context& context, const Array& values, Dims shape) {
    TESSERA_ASSIGN_OR_RETURN(Tensor tensor,
                             Allocate(context, TensorInfo(kElementType<Array>, std::move(shape))));
    TESSERA_RETURN_IF_ERROR(tensor.Upload(values));
    return tensor;
  }

  // The caller's buffer, sub-buffer or image, shared and not copied. For kImage1d, either the image
  // or a buffer. Here and below, info.base_alignment is replaced by the true one.
  static absl::StatusOr<Tensor> Wrap(const Context& context, cl_mem memory, TensorInfo info);
  // The caller's host memory, which must outlive all work on the tensor. A device may work on a
  // copy: from now on, touch the memory only while it is mapped. Const memory can only be an input.
  static absl::StatusOr<Tensor> WrapHost(const Context& context, std::span<std::byte> memory,
                                         TensorInfo info);
  static absl::StatusOr<Tensor> WrapHost(const Context& context, std::span<const std::byte> memory,
                                         TensorInfo info);
  template <TypedArray Array>
  static absl::StatusOr<Tensor> WrapHost(const Context& context, Array& values, Dims shape) {
    const std::span elements(values);
    using Byte = std::conditional_t<std::is_const_v<typename decltype(elements)::element_type>,
                                    const std::byte, std::byte>;
    return WrapHost(context,
                    std::span(reinterpret_cast<Byte*>(elements.data()), elements.size_bytes()),
                    TensorInfo(kElementType<Array>, std::move(shape)));
  }

  const Context& context() const { return context_; }
  const TensorInfo& info() const { return info_; }
  // What a kernel is given: the image if the storage is one, and else the buffer.
  cl_mem memory() const { return image_.get() != nullptr ? image_.get() : buffer_.get(); }
  // Null for a 2D image.
  cl_mem buffer() const { return buffer_.get(); }

  // The same memory through another info, such as one from info().Slice. Its offset counts from the
  // start of the memory. A buffer can be seen as kImage1d, and the reverse.
  absl::StatusOr<Tensor> View(TensorInfo info) const;

  // A buffer tensor as an image that kernels may use only as `access` says. Takes `route`, or else
  // the first of these that can be had, and otherwise says why each cannot:
  //   kImage2dOverBuffer  Shares the memory. Needs the extension, no offset, and rows that are
  //                       evenly spaced at a multiple of the device's pitch alignment.
  //   kImage1d            Shares the memory.
  //   kImage2d            A copy, made now. What kernels write to it does not reach this tensor.
  // All need channels that are a multiple of 4, except a copy that is only read.
  absl::StatusOr<Tensor> AsImage(Access access, std::optional<Storage> route = std::nullopt) const;

  // Uploads write the tensor's elements, and nothing between them.
  absl::Status UploadBytes(std::span<const std::byte> bytes) const;
  absl::Status Upload(const HostTensor& values) const;
  // uint16_t also stands for the bits of f16 and bf16.
  template <TypedArray Array>
  absl::Status Upload(const Array& values) const {
    TESSERA_RETURN_IF_ERROR(CheckHostType(kElementType<Array>));
    return UploadBytes(std::as_bytes(std::span(values)));
  }

  absl::Status DownloadBytes(std::span<std::byte> bytes) const;
  absl::StatusOr<HostTensor> Download() const;
  template <TypedArray Array>
  absl::Status Download(Array&& values) const {
    TESSERA_RETURN_IF_ERROR(CheckHostType(kElementType<Array>));
    return DownloadBytes(std::as_writable_bytes(std::span(values)));
  }

  absl::StatusOr<Mapping> Map(Access access) const;

 private:
  friend struct RuntimeInternals;

  Tensor(Context context, TensorInfo info) : context_(std::move(context)), info_(std::move(info)) {}

  static absl::StatusOr<Tensor> WrapHost(const Context& context, std::span<std::byte> memory,
                                         TensorInfo info, cl_mem_flags access);
  static absl::StatusOr<Tensor> CopyWithoutQueue(const Context& context, const HostTensor& values);
  absl::Status UploadWithoutWaiting(const HostTensor& values) const;
  absl::Status Inspect();
  TensorInfo MemoryLayout() const;
  bool Allows(Access access) const { return access_ == Access::kReadWrite || access_ == access; }
  absl::StatusOr<Tensor> KernelView(TensorInfo info) const;
  absl::StatusOr<Tensor> AsImageBy(Storage route, Access access) const;
  absl::StatusOr<int64_t> ImagePitch() const;
  absl::StatusOr<Mapping> MapNow(Access access) const;
  absl::Status CheckHostType(DataType type) const;

  Context context_;
  TensorInfo info_;
  MemoryHandle buffer_;
  MemoryHandle image_;
  int64_t buffer_bytes_ = 0;
  int64_t row_pitch_ = 0;  // In bytes, of a 2D image over a buffer.
  MemoryOrigin origin_;
  Access access_ = Access::kReadWrite;
};

// By slot name, or by a kernel's names for them.
using Tensors = std::map<std::string, Tensor, std::less<>>;

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_TENSOR_H_
