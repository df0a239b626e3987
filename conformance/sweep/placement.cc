#include "conformance/sweep/placement.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/math.h"

namespace tessera::conformance {

void Place(Placement placement, int row_axes, TensorInfo& info) {
  if (placement == Placement::kDense || info.storage != Storage::kBuffer) return;
  if (placement == Placement::kColumnMajor) {
    if (info.rank() < 2) return;
    info.strides[info.rank() - 2] = 1;
    info.strides[info.rank() - 1] = info.dim(-2);
    return;
  }
  const int64_t vector = 16 / SizeOf(info.dtype);
  const bool scattered = placement == Placement::kScattered;
  info.offset = placement == Placement::kAligned ? 3 * vector : 1;
  int64_t stride = scattered ? 2 : 1;
  for (int axis = info.rank() - 1; axis >= 0; --axis) {
    info.strides[axis] = stride;
    stride *= std::max<int64_t>(info.dim(axis), 1);
    if (scattered) {
      stride += 3;
    } else if (axis == info.rank() - row_axes) {
      stride = placement == Placement::kAligned ? RoundUp(stride, vector) : (stride + 1) | 1;
    }
  }
}

absl::StatusOr<Problem> Placed(const Problem& problem, Placement placement) {
  TensorInfos tensors = problem.tensors();
  for (auto& [slot, info] : tensors) {
    info.strides = TensorInfo(info.dtype, info.shape).strides;
    info.offset = 0;
    Place(placement, /*row_axes=*/1, info);
  }
  return Problem::Create(problem.op(), std::move(tensors));
}

}  // namespace tessera::conformance
