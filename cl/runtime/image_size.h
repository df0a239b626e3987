// The image that a tensor needs, and whether a device can make it. Needs no OpenCL.

#ifndef TESSERA_CL_RUNTIME_IMAGE_SIZE_H_
#define TESSERA_CL_RUNTIME_IMAGE_SIZE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "cl/abi/device_info.h"
#include "core/tensor_info.h"

namespace tessera {

// The pixels that a tensor needs: at least one, since OpenCL has no empty images.
struct ImageSize {
  static ImageSize Of(const TensorInfo& info);

  int64_t width = 1;
  int64_t height = 1;
};

// The elements of a 2D image in memory whose rows are `pitch` bytes apart, as a buffer's.
TensorInfo Pitched(const TensorInfo& info, int64_t pitch);

// Unimplemented if the device has no images of this kind, or none as large as `info` needs.
absl::Status CheckImageLimits(const DeviceInfo& device, const TensorInfo& info);

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_IMAGE_SIZE_H_
