// The members of Tensor that move elements between the host and the device.

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cl/runtime/command.h"
#include "cl/runtime/error_monitor.h"
#include "cl/runtime/image.h"
#include "cl/runtime/internals.h"
#include "cl/runtime/query.h"
#include "cl/runtime/tensor.h"
#include "cl/runtime/tracer.h"

namespace tessera {
namespace {

constexpr std::array<size_t, 3> kZero = {0, 0, 0};

// One dimension of a copy between two layouts, with strides in bytes.
struct Axis {
  int64_t count = 1;
  int64_t host_stride = 0;
  int64_t device_stride = 0;
};

// A copy as runs of bytes that are contiguous on both sides.
struct Runs {
  int64_t bytes = 0;
  std::vector<Axis> axes;  // Outermost on the device first.
};

// The axes longer than 1, outermost in memory first.
std::vector<int> MemoryOrder(const TensorInfo& info) {
  std::vector<int> order;
  for (int axis = 0; axis < info.rank(); ++axis) {
    if (info.dim(axis) > 1) order.push_back(axis);
  }
  std::sort(order.begin(), order.end(),
            [&](int a, int b) { return info.stride(a) > info.stride(b); });
  return order;
}

Runs RunsOf(const TensorInfo& host, const TensorInfo& device) {
  const int64_t size = SizeOf(device.dtype);
  Runs runs = {.bytes = size};
  for (const int axis : MemoryOrder(device)) {
    runs.axes.push_back({device.dim(axis), host.stride(axis) * size, device.stride(axis) * size});
  }
  while (!runs.axes.empty() && runs.axes.back().host_stride == runs.bytes &&
         runs.axes.back().device_stride == runs.bytes) {
    runs.bytes *= runs.axes.back().count;
    runs.axes.pop_back();
  }
  return runs;
}

void ForEachRun(std::span<const Axis> axes, int64_t host, int64_t device,
                absl::FunctionRef<void(int64_t host, int64_t device)> visit) {
  if (axes.empty()) return visit(host, device);
  for (int64_t i = 0; i < axes[0].count; ++i) {
    ForEachRun(axes.subspan(1), host + i * axes[0].host_stride, device + i * axes[0].device_stride,
               visit);
  }
}

// Both layouts are in host memory, and their offsets are ignored.
void CopyElements(const TensorInfo& from, const std::byte* source, const TensorInfo& to,
                  std::byte* target) {
  const Runs runs = RunsOf(from, to);
  ForEachRun(runs.axes, 0, 0, [&](int64_t read, int64_t written) {
    std::memcpy(target + written, source + read, runs.bytes);
  });
}

TensorInfo RowMajor(const TensorInfo& info) { return {info.dtype, info.shape}; }

// Without gaps, and with the axes in the order that `info` has them in memory.
TensorInfo Packed(const TensorInfo& info) {
  TensorInfo packed = RowMajor(info);
  int64_t stride = info.elements();
  for (const int axis : MemoryOrder(info)) packed.strides[axis] = stride /= info.dim(axis);
  return packed;
}

std::array<size_t, 3> RegionOf(const TensorInfo& image) {
  const ImageSize size = ImageSize::Of(image);
  return {static_cast<size_t>(size.width), static_cast<size_t>(size.height), 1};
}

bool IsContiguous(const TensorInfo& info) {
  return !IsImage2d(info.storage) && RunsOf(RowMajor(info), info).axes.empty();
}

absl::Status CheckSize(const TensorInfo& info, size_t bytes) {
  const int64_t size = SizeOf(info.dtype);
  if (static_cast<int64_t>(bytes) == info.elements() * size) return absl::OkStatus();
  return InvalidArgument("a ", FormatDims(info.shape), " ", NameOf(info.dtype), " tensor has ",
                         info.elements() * size, " bytes, but the host's array has ", bytes);
}

absl::Status CheckHostMayWrite(const Tensor& tensor) {
  TESSERA_ASSIGN_OR_RETURN(const cl_mem_flags flags, FlagsOf(tensor.memory()));
  if ((flags & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)) == 0) return absl::OkStatus();
  return InvalidArgument("the tensor's memory is const, or otherwise closed to the host's writes");
}

absl::Status UploadImage(const Tensor& tensor, const std::byte* source) {
  const TensorInfo& info = tensor.info();
  const ImageSize size = ImageSize::Of(info);
  const int64_t pitch = size.width * kPixelLanes * SizeOf(info.dtype);
  std::vector<std::byte> padded;
  if (size.width * kPixelLanes * size.height != info.elements()) {
    padded.resize(pitch * size.height);
    CopyElements(RowMajor(info), source, Pitched(info, pitch), padded.data());
    source = padded.data();
  }
  return EnqueueAndWait("clEnqueueWriteImage", [&](cl_event* done) {
    return clEnqueueWriteImage(tensor.context().queue(), tensor.memory(), CL_TRUE, kZero.data(),
                               RegionOf(info).data(), pitch, 0, source, 0, nullptr, done);
  });
}

// NVIDIA refuses a rectangle unless the buffer holds its last row's whole pitch, so that row goes
// alone.
absl::Status EnqueueRows(const Tensor& tensor, const Axis& rows, size_t bytes,
                         const std::byte* source, size_t start) {
  cl_command_queue queue = tensor.context().queue();
  const auto pitch = static_cast<size_t>(rows.device_stride);
  const auto last = static_cast<size_t>(rows.count - 1);
  if (last > 0) {
    const std::array<size_t, 3> origin = {start % pitch, start / pitch, 0};
    const std::array<size_t, 3> region = {bytes, last, 1};
    TESSERA_RETURN_IF_ERROR(
        ClStatus(clEnqueueWriteBufferRect(queue, tensor.buffer(), CL_FALSE, origin.data(),
                                          kZero.data(), region.data(), pitch, 0, rows.host_stride,
                                          0, source, 0, nullptr, nullptr),
                 "clEnqueueWriteBufferRect"));
  }
  return ClStatus(
      clEnqueueWriteBuffer(queue, tensor.buffer(), CL_FALSE, start + last * pitch, bytes,
                           source + last * rows.host_stride, 0, nullptr, nullptr),
      "clEnqueueWriteBuffer");
}

// Writes rectangles. A mapping would write the gaps back, over what other views hold there.
absl::Status UploadStrided(const Tensor& tensor, const std::byte* source) {
  const TensorInfo& info = tensor.info();
  const TensorInfo packed = Packed(info);
  std::vector<std::byte> staging(packed.span_bytes());
  CopyElements(RowMajor(info), source, packed, staging.data());

  // The longest axis gives each rectangle its rows, which makes the fewest of them.
  Runs runs = RunsOf(packed, info);
  Axis rows = {1, runs.bytes, runs.bytes};
  for (Axis& axis : runs.axes) {
    if (axis.count > rows.count) std::swap(axis, rows);
  }
  absl::Status status;
  ForEachRun(runs.axes, 0, info.offset * SizeOf(info.dtype), [&](int64_t host, int64_t device) {
    if (status.ok()) status = EnqueueRows(tensor, rows, runs.bytes, &staging[host], device);
  });
  status.Update(RuntimeInternals::Drain(tensor.context()));  // Before the staging memory goes.
  return status;
}

}  // namespace

Mapping::Mapping(Context context, MemoryHandle memory, TensorInfo info, std::span<std::byte> bytes)
    : context_(std::move(context)),
      memory_(std::move(memory)),
      info_(std::move(info)),
      bytes_(bytes) {}

absl::Status Mapping::Unmap() {
  const MemoryHandle memory = std::move(memory_);
  if (memory.get() == nullptr) return absl::OkStatus();
  // Until it is done the driver may read wrapped host memory, which the caller may be about to
  // free.
  return EnqueueAndWait("clEnqueueUnmapMemObject", [&](cl_event* done) {
    return clEnqueueUnmapMemObject(context_.queue(), memory.get(), std::exchange(bytes_, {}).data(),
                                   0, nullptr, done);
  });
}

absl::Status Tensor::CheckHostType(DataType type) const {
  const bool bits = type == DataType::kU16 && IsFloat(info_.dtype) && SizeOf(info_.dtype) == 2;
  if (type == info_.dtype || bits) return absl::OkStatus();
  return InvalidArgument("the tensor holds ", NameOf(info_.dtype), ", but the host's array holds ",
                         NameOf(type));
}

absl::Status Tensor::UploadBytes(std::span<const std::byte> bytes) const {
  TESSERA_RETURN_IF_ERROR(CheckSize(info_, bytes.size()));
  if (bytes.empty()) return absl::OkStatus();
  if (info_.overlaps_itself()) {
    return InvalidArgument("cannot upload to a tensor whose elements overlap: its shape is ",
                           FormatDims(info_.shape), " and its strides ", FormatDims(info_.strides));
  }
  TESSERA_RETURN_IF_ERROR(CheckHostMayWrite(*this));
  Trace<&Tracer::Uploading>(*this, bytes);
  TESSERA_RETURN_IF_ERROR(RuntimeInternals::KeepOrder(context_));
  if (IsImage2d(info_.storage)) {
    TESSERA_RETURN_IF_ERROR(info_.Validate());  // Only kernels can use a selection of rows.
    return UploadImage(*this, bytes.data());
  }
  if (!IsContiguous(info_)) return UploadStrided(*this, bytes.data());
  return EnqueueAndWait("clEnqueueWriteBuffer", [&](cl_event* done) {
    return clEnqueueWriteBuffer(context_.queue(), buffer(), CL_TRUE,
                                info_.offset * SizeOf(info_.dtype), bytes.size(), bytes.data(), 0,
                                nullptr, done);
  });
}

absl::Status Tensor::Upload(const HostTensor& values) const {
  TESSERA_RETURN_IF_ERROR(CheckHostType(values.dtype()));
  if (values.shape() != info_.shape) {
    return InvalidArgument("the tensor's shape is ", FormatDims(info_.shape),
                           ", but the host tensor's is ", FormatDims(values.shape()));
  }
  return UploadBytes(values.bytes());
}

// Unlike a write, a fill copies its data before it returns.
absl::Status Tensor::UploadWithoutWaiting(const HostTensor& values) const {
  if (values.elements() != 1) return Upload(values);
  const std::span<const std::byte> bytes = values.bytes();
  TESSERA_RETURN_IF_ERROR(CheckSize(info_, bytes.size()));
  Trace<&Tracer::Uploading>(*this, bytes);
  TESSERA_RETURN_IF_ERROR(RuntimeInternals::KeepOrder(context_));
  return ClStatus(
      clEnqueueFillBuffer(context_.queue(), buffer(), bytes.data(), bytes.size(),
                          info_.offset * bytes.size(), bytes.size(), 0, nullptr, nullptr),
      "clEnqueueFillBuffer");
}

absl::Status Tensor::DownloadBytes(std::span<std::byte> bytes) const {
  TESSERA_RETURN_IF_ERROR(CheckSize(info_, bytes.size()));
  if (bytes.empty()) return absl::OkStatus();
  if (!IsContiguous(info_)) {
    TESSERA_ASSIGN_OR_RETURN(Mapping mapping, Map(Access::kRead));
    CopyElements(mapping.info(), mapping.bytes().data(), RowMajor(info_), bytes.data());
    return mapping.Unmap();
  }
  return RuntimeInternals::MonitorOf(context_).AwaitMemory(buffer(), [&] {
    TESSERA_RETURN_IF_ERROR(RuntimeInternals::KeepOrder(context_));
    return ClStatus(
        clEnqueueReadBuffer(context_.queue(), buffer(), CL_TRUE, info_.offset * SizeOf(info_.dtype),
                            bytes.size(), bytes.data(), 0, nullptr, nullptr),
        "clEnqueueReadBuffer");
  });
}

absl::StatusOr<HostTensor> Tensor::Download() const {
  HostTensor values(info_.dtype, info_.shape);
  TESSERA_RETURN_IF_ERROR(DownloadBytes(values.bytes()));
  return values;
}

absl::StatusOr<Mapping> Tensor::Map(Access access) const {
  if (info_.elements() == 0) return Mapping(context_, {}, RowMajor(info_), {});
  if (access != Access::kRead) TESSERA_RETURN_IF_ERROR(CheckHostMayWrite(*this));
  std::optional<Mapping> mapping;
  TESSERA_RETURN_IF_ERROR(RuntimeInternals::MonitorOf(context_).AwaitMemory(
      RuntimeInternals::Underlying(*this), [&]() -> absl::Status {
        TESSERA_ASSIGN_OR_RETURN(Mapping mapped, MapNow(access));
        mapping.emplace(std::move(mapped));
        return absl::OkStatus();
      }));
  return *std::move(mapping);
}

absl::StatusOr<Mapping> Tensor::MapNow(Access access) const {
  TensorInfo layout = RowMajor(info_);
  TESSERA_RETURN_IF_ERROR(RuntimeInternals::KeepOrder(context_));
  const cl_map_flags flags = access == Access::kRead ? CL_MAP_READ : CL_MAP_READ | CL_MAP_WRITE;
  cl_mem mapped = RuntimeInternals::Underlying(*this);
  cl_int code = CL_SUCCESS;
  void* start = nullptr;
  if (buffer() != nullptr) {
    layout.strides = info_.strides;
    start = clEnqueueMapBuffer(context_.queue(), mapped, CL_TRUE, flags,
                               info_.offset * SizeOf(info_.dtype), layout.span_bytes(), 0, nullptr,
                               nullptr, &code);
  } else {
    TESSERA_RETURN_IF_ERROR(info_.Validate());
    size_t pitch = 0;
    start = clEnqueueMapImage(context_.queue(), mapped, CL_TRUE, flags, kZero.data(),
                              RegionOf(info_).data(), &pitch, nullptr, 0, nullptr, nullptr, &code);
    layout = Pitched(info_, static_cast<int64_t>(pitch));
  }
  TESSERA_RETURN_IF_ERROR(ClStatus(code, "mapping the tensor"));
  const std::span bytes(static_cast<std::byte*>(start), layout.span_bytes());
  return Mapping(context_, MemoryHandle::Share(mapped), std::move(layout), bytes);
}

}  // namespace tessera
