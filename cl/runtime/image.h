// The OpenCL images that hold tensors whose Storage is not kBuffer.

#ifndef TESSERA_CL_RUNTIME_IMAGE_H_
#define TESSERA_CL_RUNTIME_IMAGE_H_

#include <CL/cl.h>

#include <cstdint>

#include "absl/status/statusor.h"
#include "cl/abi/kernel_source.h"
#include "cl/runtime/context.h"
#include "cl/runtime/handle.h"
#include "cl/runtime/image_size.h"
#include "core/tensor_info.h"

namespace tessera {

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
