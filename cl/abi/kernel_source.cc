#include "cl/abi/kernel_source.h"

#include <algorithm>
#include <numeric>

#include "core/math.h"
#include "core/status.h"

namespace tessera {
namespace {

constexpr int kMaxAlignmentBytes = 16;

Storage KernelStorage(const TensorInfo& info) {
  return IsImage2d(info.storage) ? Storage::kImage2d : info.storage;
}

int UnitAxisOf(const TensorInfo& info) {
  for (int axis = info.rank() - 1; axis >= 0; --axis) {
    if (info.stride(axis) == 1 && info.dim(axis) > 1) return axis;
  }
  for (int axis = info.rank() - 1; axis >= 0; --axis) {
    if (info.dim(axis) <= 1) return axis;
  }
  return -1;
}

// The greatest number of elements that divides the start of every run along `unit_axis`.
int64_t AlignmentOf(const TensorInfo& info, int unit_axis) {
  if (IsImage2d(info.storage)) return kPixelLanes;
  int64_t alignment = std::gcd(std::max(info.base_alignment / SizeOf(info.dtype), 1), info.offset);
  for (int axis = 0; axis < info.rank(); ++axis) {
    if (axis != unit_axis && info.dim(axis) > 1) alignment = std::gcd(alignment, info.stride(axis));
  }
  return alignment;
}

}  // namespace

TensorType TensorType::Of(const TensorInfo& info, Access access) {
  TensorType type = {.dtype = info.dtype,
                     .rank = info.rank(),
                     .access = access,
                     .storage = KernelStorage(info),
                     .unit_axis = UnitAxisOf(info),
                     .wide = info.span() >= kWideSpan,
                     .checks_overflow = info.checks_overflow};
  if (IsImage2d(info.storage)) {
    type.alignment = kPixelLanes;
  } else if (type.unit_axis >= 0) {
    type.alignment = static_cast<int>(
        std::gcd(AlignmentOf(info, type.unit_axis), kMaxAlignmentBytes / SizeOf(info.dtype)));
  }
  return type;
}

absl::Status TensorType::Check(const TensorInfo& info) const {
  if (info.dtype != dtype) {
    return InvalidArgument("its type is ", NameOf(info.dtype), ", but must be ", NameOf(dtype));
  }
  if (info.rank() != rank) {
    return InvalidArgument("its rank is ", info.rank(), ", but must be ", rank);
  }
  if (KernelStorage(info) != storage) {
    return InvalidArgument("its storage is ", NameOf(info.storage), ", but must be ",
                           NameOf(storage));
  }
  if (info.elements() == 0) return absl::OkStatus();
  if (unit_axis >= 0 && info.dim(unit_axis) > 1 && info.stride(unit_axis) != 1) {
    return InvalidArgument("its stride along axis ", unit_axis, " is ", info.stride(unit_axis),
                           ", but must be 1");
  }
  if (const int64_t actual = AlignmentOf(info, unit_axis); actual % alignment != 0) {
    return InvalidArgument("its address, offset and strides are aligned to ", actual,
                           " elements, but must be aligned to ", alignment);
  }
  if (!wide && info.span() >= kWideSpan) {
    return InvalidArgument("it spans ", info.span(), " elements, too many for 32-bit offsets");
  }
  return absl::OkStatus();
}

int64_t ParameterBytes(const KernelSource& source) {
  constexpr int kPointerBytes = 8;
  int64_t listed = source.struct_in_buffer ? kPointerBytes : 0;
  int64_t fields = 0;
  for (const KernelArgument& argument : source.arguments) {
    const bool number = argument.kind != KernelArgument::Kind::kStorage;
    const int size = number ? SizeOf(argument.dtype) : kPointerBytes;
    int64_t& bytes = number && source.numbers_in_struct ? fields : listed;
    bytes = RoundUp(bytes, size) + size;
  }
  return listed + (source.struct_in_buffer ? 0 : RoundUp(fields, kPointerBytes));
}

}  // namespace tessera
