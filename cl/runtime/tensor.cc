#include "cl/runtime/tensor.h"

#include <numeric>

#include "cl/runtime/image.h"
#include "cl/runtime/internals.h"
#include "cl/runtime/query.h"
#include "cl/runtime/tracer.h"
#include "core/math.h"

namespace tessera {
namespace {

// OpenCL aligns every buffer that it allocates to its largest type, long16.
constexpr int64_t kBufferAlignment = 128;

// A 1D image reads whole pixels.
int64_t BufferBytes(const TensorInfo& info) {
  const int64_t granule = info.storage == Storage::kImage1d ? kPixelLanes : 1;
  return RoundUp(info.span(), granule) * SizeOf(info.dtype);
}

absl::Status CheckFits(const TensorInfo& info, int64_t bytes) {
  if (BufferBytes(info) <= bytes) return absl::OkStatus();
  return InvalidArgument("a ", FormatDims(info.shape), " ", NameOf(info.dtype), " ",
                         NameOf(info.storage), " tensor at offset ", info.offset, " needs ",
                         BufferBytes(info), " bytes, but its memory has ", bytes);
}

absl::StatusOr<MemoryHandle> CreateBuffer(const Context& context, cl_mem_flags flags, int64_t bytes,
                                          void* host) {
  if (bytes > context.info().max_allocation_bytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a buffer of ", bytes, " bytes is past the allocation limit of ",
                     context.info().name, ", which is ", context.info().max_allocation_bytes));
  }
  if (host == nullptr) flags |= EagerAllocation(context.info());
  Trace<&Tracer::CreatingBuffer>(flags, bytes, host);
  cl_int code = CL_SUCCESS;
  auto buffer = MemoryHandle::Adopt(clCreateBuffer(context.get(), flags, bytes, host, &code));
  TESSERA_RETURN_IF_ERROR(ClStatus(code, "clCreateBuffer"));
  Trace<&Tracer::CreatedMemory>(buffer.get());
  return buffer;
}

// Follows sub-buffers and images to the memory under them.
absl::StatusOr<MemoryOrigin> OriginOf(cl_mem memory) {
  MemoryOrigin origin = {.owner = memory};
  while (true) {
    Query query = TESSERA_QUERY(clGetMemObjectInfo, origin.owner);
    origin.byte += static_cast<int64_t>(query.Get<size_t>(CL_MEM_OFFSET));
    // Intel's runtime answers no query about a parent that only its child keeps alive.
    if (origin.owner != memory && absl::IsInternal(query.status())) return origin;
    cl_mem parent = query.Get<cl_mem>(CL_MEM_ASSOCIATED_MEMOBJECT);
    if (parent == nullptr && (query.Get<cl_mem_flags>(CL_MEM_FLAGS) & CL_MEM_USE_HOST_PTR) != 0) {
      origin = {nullptr, origin.byte + query.Get<intptr_t>(CL_MEM_HOST_PTR)};
    }
    TESSERA_RETURN_IF_ERROR(query.status());
    if (parent == nullptr) return origin;
    origin.owner = parent;
  }
}

absl::Status CheckAligned(int64_t address, DataType dtype) {
  if (address % SizeOf(dtype) == 0) return absl::OkStatus();
  return InvalidArgument("the memory's address is not aligned to ", SizeOf(dtype),
                         " bytes, the size of ", NameOf(dtype));
}

// A 2D image over a buffer gets the least pitch that the device allows.
absl::StatusOr<MemoryHandle> AllocateMemory(const Context& context, const TensorInfo& info) {
  if (info.storage == Storage::kImage2d) return CreateImage(context, info, nullptr);
  if (info.storage != Storage::kImage2dOverBuffer) {
    // OpenCL has no empty buffers, and an empty 1D image still has one pixel.
    const int64_t bytes = info.elements() > 0 ? BufferBytes(info) : kBufferAlignment;
    return CreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr);
  }
  const ImageSize size = ImageSize::Of(info);
  const int64_t pitch =
      RoundUp(size.width, context.info().image_pitch_alignment) * kPixelLanes * SizeOf(info.dtype);
  TESSERA_ASSIGN_OR_RETURN(const MemoryHandle buffer,
                           CreateBuffer(context, CL_MEM_READ_WRITE, pitch * size.height, nullptr));
  return CreateImage(context, info, buffer.get(), pitch);
}

}  // namespace

absl::StatusOr<Tensor> Tensor::Allocate(const Context& context, TensorInfo info) {
  TESSERA_RETURN_IF_ERROR(info.Validate());
  if (info.storage != Storage::kBuffer) {
    TESSERA_RETURN_IF_ERROR(CheckImageLimits(context.info(), info));
  }
  TESSERA_ASSIGN_OR_RETURN(const MemoryHandle memory, AllocateMemory(context, info));
  return Wrap(context, memory.get(), std::move(info));
}

absl::StatusOr<Tensor> Tensor::Copy(const Context& context, const HostTensor& values) {
  TESSERA_ASSIGN_OR_RETURN(Tensor tensor, Allocate(context, values.info()));
  TESSERA_RETURN_IF_ERROR(tensor.Upload(values));
  return tensor;
}

absl::StatusOr<Tensor> Tensor::CopyWithoutQueue(const Context& context, const HostTensor& values) {
  if (values.elements() == 0) return Allocate(context, values.info());
  TESSERA_ASSIGN_OR_RETURN(
      const MemoryHandle memory,
      CreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, std::ssize(values.bytes()),
                   const_cast<std::byte*>(values.bytes().data())));
  return Wrap(context, memory.get(), values.info());
}

absl::StatusOr<Tensor> Tensor::Wrap(const Context& context, cl_mem memory, TensorInfo info) {
  if (memory == nullptr) return InvalidArgument("the cl_mem is null");
  Query query = TESSERA_QUERY(clGetMemObjectInfo, memory);
  cl_context owner = query.Get<cl_context>(CL_MEM_CONTEXT);
  const auto type = query.Get<cl_mem_object_type>(CL_MEM_TYPE);
  cl_mem parent = query.Get<cl_mem>(CL_MEM_ASSOCIATED_MEMOBJECT);
  TESSERA_RETURN_IF_ERROR(query.status());
  if (owner != context.get()) return InvalidArgument("the cl_mem belongs to another context");

  Tensor whole(context, info);
  if (type == CL_MEM_OBJECT_BUFFER) {
    whole.buffer_ = MemoryHandle::Share(memory);
  } else if (type == CL_MEM_OBJECT_IMAGE2D) {
    whole.image_ = MemoryHandle::Share(memory);
    if (parent != nullptr) {
      Query image = TESSERA_QUERY(clGetImageInfo, memory);
      whole.row_pitch_ = static_cast<int64_t>(image.Get<size_t>(CL_IMAGE_ROW_PITCH));
      TESSERA_RETURN_IF_ERROR(image.status());
    }
  } else if (type == CL_MEM_OBJECT_IMAGE1D_BUFFER) {
    whole.image_ = MemoryHandle::Share(memory);
    Query image = TESSERA_QUERY(clGetImageInfo, memory);
    whole.buffer_ = MemoryHandle::Share(image.Get<cl_mem>(CL_IMAGE_BUFFER));
    TESSERA_RETURN_IF_ERROR(image.status());
  } else {
    return InvalidArgument("the cl_mem must be a buffer, a 2D image or a 1D image over a buffer");
  }
  TESSERA_RETURN_IF_ERROR(whole.Inspect());
  if (whole.image_.get() != nullptr && info.storage == Storage::kImage1d) {
    TESSERA_RETURN_IF_ERROR(info.Validate());
    TESSERA_RETURN_IF_ERROR(CheckImageHolds(memory, info));
  }
  return whole.View(std::move(info));
}

// Records what OpenCL knows about the memory.
absl::Status Tensor::Inspect() {
  Query query = TESSERA_QUERY(clGetMemObjectInfo, buffer() != nullptr ? buffer() : memory());
  if (buffer() != nullptr) buffer_bytes_ = static_cast<int64_t>(query.Get<size_t>(CL_MEM_SIZE));
  TESSERA_RETURN_IF_ERROR(query.status());
  TESSERA_ASSIGN_OR_RETURN(const cl_mem_flags flags, FlagsOf(memory()));
  if ((flags & CL_MEM_READ_ONLY) != 0) access_ = Access::kRead;
  if ((flags & CL_MEM_WRITE_ONLY) != 0) access_ = Access::kWrite;
  TESSERA_ASSIGN_OR_RETURN(origin_, OriginOf(buffer() != nullptr ? buffer() : memory()));
  info_.base_alignment = static_cast<int>(std::gcd(origin_.byte, kBufferAlignment));
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Tensor::WrapHost(const Context& context, std::span<std::byte> memory,
                                        TensorInfo info) {
  return WrapHost(context, memory, std::move(info), CL_MEM_READ_WRITE);
}

absl::StatusOr<Tensor> Tensor::WrapHost(const Context& context, std::span<const std::byte> memory,
                                        TensorInfo info) {
  return WrapHost(context, {const_cast<std::byte*>(memory.data()), memory.size()}, std::move(info),
                  CL_MEM_READ_ONLY | CL_MEM_HOST_READ_ONLY);
}

absl::StatusOr<Tensor> Tensor::WrapHost(const Context& context, std::span<std::byte> memory,
                                        TensorInfo info, cl_mem_flags access) {
  TESSERA_RETURN_IF_ERROR(info.Validate());
  if (IsImage2d(info.storage)) {
    return InvalidArgument("host memory cannot be wrapped as image2d; allocate one and upload");
  }
  TESSERA_RETURN_IF_ERROR(CheckFits(info, std::ssize(memory)));
  if (memory.empty()) return Allocate(context, std::move(info));
  TESSERA_RETURN_IF_ERROR(CheckAligned(reinterpret_cast<intptr_t>(memory.data()), info.dtype));
  TESSERA_ASSIGN_OR_RETURN(
      const MemoryHandle buffer,
      CreateBuffer(context, access | CL_MEM_USE_HOST_PTR, std::ssize(memory), memory.data()));
  return Wrap(context, buffer.get(), std::move(info));
}

TensorInfo Tensor::MemoryLayout() const {
  return row_pitch_ > 0 ? Pitched(info_, row_pitch_) : info_;
}

absl::StatusOr<Tensor> Tensor::View(TensorInfo info) const {
  TESSERA_RETURN_IF_ERROR(info.Validate());
  return KernelView(std::move(info));
}

absl::StatusOr<Tensor> Tensor::KernelView(TensorInfo info) const {
  if (IsImage2d(info.storage) != (buffer() == nullptr)) {
    return InvalidArgument(buffer() == nullptr ? "a 2D image" : "a buffer", " cannot be seen as ",
                           NameOf(info.storage));
  }
  if (info.storage == Storage::kImage2dOverBuffer && row_pitch_ == 0) {
    return InvalidArgument("the 2D image lies over no buffer, so its storage is image2d");
  }
  Tensor view = *this;
  view.info_ = std::move(info);
  view.info_.base_alignment = info_.base_alignment;
  if (IsImage2d(view.info_.storage)) {
    TESSERA_RETURN_IF_ERROR(CheckImageHolds(memory(), view.info_));
    return view;
  }
  TESSERA_RETURN_IF_ERROR(CheckAligned(origin_.byte, view.info_.dtype));
  TESSERA_RETURN_IF_ERROR(CheckFits(view.info_, buffer_bytes_));
  if (view.info_.storage == Storage::kBuffer) {
    view.image_ = {};
  } else if (image_.get() == nullptr || !CheckImageHolds(image_.get(), view.info_).ok()) {
    TESSERA_ASSIGN_OR_RETURN(view.image_, CreateImage(context_, view.info_, buffer()));
  }
  return view;
}

}  // namespace tessera
