// The OpenCL images behind each Storage but kBuffer.

#ifndef TESSERA_CL_RUNTIME_IMAGE_H_
#define TESSERA_CL_RUNTIME_IMAGE_H_

#include <CL/cl.h>

#include <cstdint>

#include "absl/status/statusor.h"
#include "cl/runtime/context.h"
#include "cl/runtime/handle.h"
#include "core/tensor_info.h"

namespace tessera {

inline constexpr int kLanesPerPixel = 4;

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

// The image lies over `buffer`, which is null for kImage2d. `pitch`, in bytes, is for
// kImage2dOverBuffer. With kReadWrite it allows whatever the buffer does.
absl::StatusOr<MemoryHandle> CreateImage(const Context& context, const TensorInfo& info,
                                         cl_mem buffer, int64_t pitch = 0,
                                         Access access = Access::kReadWrite);

// Whether `image` has the format and size for `info`. A 2D image's width must be exact, and `info`
// may be any selection of its whole rows.
absl::Status CheckImageHolds(cl_mem image, const TensorInfo& info);

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_IMAGE_H_
