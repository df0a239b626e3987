#include "cl/runtime/image.h"

#include <algorithm>

#include "cl/runtime/internals.h"
#include "cl/runtime/query.h"
#include "cl/runtime/tracer.h"
#include "core/status.h"

namespace tessera {
namespace {

absl::StatusOr<cl_channel_type> ChannelTypeOf(DataType dtype) {
  switch (dtype) {
    case DataType::kF32:
      return CL_FLOAT;
    case DataType::kF16:
      return CL_HALF_FLOAT;
    default:
      return InvalidArgument("no image holds ", NameOf(dtype));
  }
}

bool IsWholeRows(const TensorInfo& info) {
  if (info.rank() == 0) return false;
  const int64_t row = info.dim(-1);
  bool whole = (row == 1 || info.stride(-1) == 1) && info.offset % row == 0;
  for (int axis = 0; axis + 1 < info.rank(); ++axis) {
    whole &= info.dim(axis) == 1 || info.stride(axis) % row == 0;
  }
  return whole;
}

}  // namespace

absl::StatusOr<MemoryHandle> CreateImage(const Context& context, const TensorInfo& info,
                                         cl_mem buffer, int64_t pitch, Access access) {
  TESSERA_RETURN_IF_ERROR(CheckImageLimits(context.info(), info));
  TESSERA_ASSIGN_OR_RETURN(const cl_channel_type channel, ChannelTypeOf(info.dtype));
  const cl_image_format format = {CL_RGBA, channel};
  const ImageSize size = ImageSize::Of(info);
  cl_image_desc description = {};
  description.image_type =
      IsImage2d(info.storage) ? CL_MEM_OBJECT_IMAGE2D : CL_MEM_OBJECT_IMAGE1D_BUFFER;
  description.image_width = size.width;
  description.image_height = size.height;
  description.image_row_pitch = pitch;
  description.buffer = buffer;
  cl_mem_flags flags = CL_MEM_READ_WRITE;
  if (access != Access::kReadWrite) {
    flags = access == Access::kRead ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY;
  } else if (buffer != nullptr) {
    TESSERA_ASSIGN_OR_RETURN(flags, FlagsOf(buffer));
    flags &= CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
  }
  if (buffer == nullptr) flags |= EagerAllocation(context.info());
  Trace<&Tracer::CreatingImage>(flags, format, description);
  cl_int code = CL_SUCCESS;
  auto image = MemoryHandle::Adopt(
      clCreateImage(context.get(), flags, &format, &description, nullptr, &code));
  TESSERA_RETURN_IF_ERROR(ClStatus(code, "clCreateImage"));
  Trace<&Tracer::CreatedMemory>(image.get());
  return image;
}

absl::Status CheckImageHolds(cl_mem image, const TensorInfo& info) {
  Query query = TESSERA_QUERY(clGetImageInfo, image);
  const auto format = query.Get<cl_image_format>(CL_IMAGE_FORMAT);
  const auto width = static_cast<int64_t>(query.Get<size_t>(CL_IMAGE_WIDTH));
  const auto height =
      std::max<int64_t>(static_cast<int64_t>(query.Get<size_t>(CL_IMAGE_HEIGHT)), 1);
  TESSERA_RETURN_IF_ERROR(query.status());
  TESSERA_ASSIGN_OR_RETURN(const cl_channel_type channel, ChannelTypeOf(info.dtype));
  if (format.image_channel_order != CL_RGBA || format.image_channel_data_type != channel) {
    return InvalidArgument("the image's format is not RGBA with ", NameOf(info.dtype), " channels");
  }
  if (info.elements() == 0) return absl::OkStatus();
  if (IsImage2d(info.storage) && !IsWholeRows(info)) {
    return InvalidArgument("a view of a 2D image must be made of its whole rows");
  }
  const ImageSize size = ImageSize::Of(info);
  const bool fits = info.storage == Storage::kImage1d
                        ? size.width <= width
                        : size.width == width && size.height <= height;
  if (fits) return absl::OkStatus();
  return InvalidArgument("a ", FormatDims(info.shape), " tensor needs an image ", size.width,
                         " pixels wide and ", size.height, " high, but this one is ", width, " by ",
                         height);
}

}  // namespace tessera
