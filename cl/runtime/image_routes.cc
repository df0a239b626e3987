// The members of Tensor that turn a buffer into an image.

#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "cl/runtime/command.h"
#include "cl/runtime/image.h"
#include "cl/runtime/internals.h"
#include "cl/runtime/tensor.h"
#include "core/math.h"

namespace tessera {
namespace {

absl::Status CopyToImage(const Tensor& from, const Tensor& image) {
  const TensorInfo& info = from.info();
  if (!info.dense() || !CheckWholePixels(info).ok() || info.elements() == 0) {
    TESSERA_ASSIGN_OR_RETURN(const HostTensor values, from.Download());
    return image.Upload(values);
  }
  const ImageSize size = ImageSize::Of(image.info());
  const std::array<size_t, 3> origin = {0, 0, 0};
  const std::array region = {static_cast<size_t>(size.width), static_cast<size_t>(size.height),
                             size_t{1}};
  TESSERA_RETURN_IF_ERROR(RuntimeInternals::KeepOrder(from.context()));
  return EnqueueAndWait("clEnqueueCopyBufferToImage", [&](cl_event* done) {
    return clEnqueueCopyBufferToImage(from.context().queue(), from.buffer(), image.memory(),
                                      info.offset * SizeOf(info.dtype), origin.data(),
                                      region.data(), 0, nullptr, done);
  });
}

}  // namespace

// The bytes from one row to the next, if a 2D image can lie over them.
absl::StatusOr<int64_t> Tensor::ImagePitch() const {
  const DeviceInfo& device = context_.info();
  const int64_t pixel = int64_t{kPixelLanes} * SizeOf(info_.dtype);
  if (info_.offset != 0 || origin_.byte % (device.image_base_alignment * pixel) != 0) {
    return InvalidArgument("the tensor must have offset 0, in memory that is aligned to ",
                           device.image_base_alignment * pixel, " bytes");
  }
  const int64_t height = info_.elements() == 0 ? 1 : info_.elements() / info_.dim(-1);
  const absl::StatusOr<TensorInfo> rows = info_.Reshape({height, info_.dim(-1)});
  if (!rows.ok() || (height > 1 && rows->stride(0) < info_.dim(-1))) {
    return InvalidArgument("strides ", absl::StrJoin(info_.strides, ","),
                           " give its rows no single pitch");
  }
  const int64_t unit = device.image_pitch_alignment * pixel;
  const int64_t pitch = height > 1 ? rows->stride(0) * SizeOf(info_.dtype)
                                   : RoundUp(info_.dim(-1) * SizeOf(info_.dtype), unit);
  if (pitch % unit != 0) {
    return InvalidArgument("the rows' pitch is ", pitch, " bytes, but ", device.name,
                           " needs a multiple of ", unit);
  }
  if (pitch * height > buffer_bytes_) {
    return InvalidArgument(height, " rows at a pitch of ", pitch, " bytes need ", pitch * height,
                           ", but the memory has ", buffer_bytes_);
  }
  return pitch;
}

absl::StatusOr<Tensor> Tensor::AsImageBy(Storage route, Access access) const {
  const bool copies = route == Storage::kImage2d;
  TensorInfo info = info_;
  info.storage = route;
  if (IsImage2d(route)) {
    info.strides = TensorInfo(info.dtype, info.shape).strides;
    info.offset = 0;
  }
  TESSERA_RETURN_IF_ERROR(info.Validate());
  if (!copies || access != Access::kRead) {
    TESSERA_RETURN_IF_ERROR(CheckWholePixels(copies ? info : info_));
  }
  TESSERA_RETURN_IF_ERROR(CheckImageLimits(context_.info(), info));
  int64_t pitch = 0;
  if (route == Storage::kImage2dOverBuffer) {
    TESSERA_ASSIGN_OR_RETURN(pitch, ImagePitch());
  }
  TESSERA_ASSIGN_OR_RETURN(const MemoryHandle memory,
                           CreateImage(context_, info, copies ? nullptr : buffer(), pitch, access));
  TESSERA_ASSIGN_OR_RETURN(Tensor image, Wrap(context_, memory.get(), std::move(info)));
  // Some drivers, such as Oclgrind, report the buffer's flags for an image over it.
  if (access != Access::kReadWrite) image.access_ = access;
  if (copies) TESSERA_RETURN_IF_ERROR(CopyToImage(*this, image));
  return image;
}

absl::StatusOr<Tensor> Tensor::AsImage(Access access, std::optional<Storage> route) const {
  if (info_.storage != Storage::kBuffer) {
    return InvalidArgument("the tensor is already an ", NameOf(info_.storage));
  }
  if (route == Storage::kBuffer) return InvalidArgument("a buffer is no kind of image");
  if (!Allows(access)) {
    return InvalidArgument("the tensor's memory is ",
                           access_ == Access::kRead ? "read-only" : "write-only");
  }
  if (route.has_value()) return AsImageBy(*route, access);

  absl::StatusCode code = absl::StatusCode::kUnknown;
  std::vector<std::string> reasons;
  for (const Storage each : {Storage::kImage2dOverBuffer, Storage::kImage1d, Storage::kImage2d}) {
    absl::StatusOr<Tensor> image = AsImageBy(each, access);
    // A temporary shortage of memory must not decide whether the image shares the memory.
    if (image.ok() || absl::IsResourceExhausted(image.status())) return image;
    // The last route asks the least of the tensor, so its code is the one that counts.
    code = image.status().code();
    reasons.push_back(absl::StrCat("as ", NameOf(each), ": ", image.status().message()));
  }
  return absl::Status(code, absl::StrJoin(reasons, "; "));
}

}  // namespace tessera
