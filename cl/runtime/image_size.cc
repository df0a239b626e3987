#include "cl/runtime/image_size.h"

#include "core/math.h"
#include "core/status.h"

namespace tessera {

ImageSize ImageSize::Of(const TensorInfo& info) {
  if (info.elements() == 0) return {};
  if (info.storage == Storage::kImage1d) return {CeilDiv(info.span(), kPixelLanes), 1};
  const int64_t row = info.rank() == 0 ? 1 : info.dim(-1);
  return {CeilDiv(row, kPixelLanes), CeilDiv(info.span(), row)};
}

TensorInfo Pitched(const TensorInfo& info, int64_t pitch) {
  TensorInfo pitched(info.dtype, info.shape);
  int64_t stride = pitch / SizeOf(info.dtype);
  for (int axis = info.rank() - 2; axis >= 0; --axis) {
    pitched.strides[axis] = stride;
    stride *= info.dim(axis);
  }
  return pitched;
}

absl::Status CheckImageLimits(const DeviceInfo& device, const TensorInfo& info) {
  if (!device.images) return Unimplemented(device.name, " has no images");
  if (info.storage == Storage::kImage2dOverBuffer && device.image_pitch_alignment == 0) {
    return Unimplemented(device.name, " lacks the extension cl_khr_image2d_from_buffer");
  }
  const ImageSize size = ImageSize::Of(info);
  const ImageSize limit = info.storage == Storage::kImage1d
                              ? ImageSize{device.max_image1d_pixels, 1}
                              : ImageSize{device.max_image2d_width, device.max_image2d_height};
  if (size.width <= limit.width && size.height <= limit.height) return absl::OkStatus();
  return Unimplemented("a ", FormatDims(info.shape), " tensor needs an ", NameOf(info.storage), " ",
                       size.width, " pixels wide and ", size.height,
                       " high, but the image size limit of ", device.name, " is ", limit.width,
                       " by ", limit.height, "; store it in a buffer");
}

}  // namespace tessera
