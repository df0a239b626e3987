#include "conformance/inputs/strided.h"

#include <cstdint>
#include <cstring>

namespace tessera::conformance {

void ForEachRun(const TensorInfo& info,
                absl::FunctionRef<void(size_t in_memory, size_t in_dense, size_t length)> visit) {
  const int64_t elements = info.elements();
  if (elements == 0) return;
  int outer_rank = info.rank();
  int64_t run = 1;
  while (outer_rank > 0 && (info.stride(outer_rank - 1) == run || info.dim(outer_rank - 1) == 1)) {
    run *= info.dim(--outer_rank);
  }
  const int size = SizeOf(info.dtype);
  for (int64_t first = 0; first < elements; first += run) {
    int64_t position = info.offset;
    int64_t rest = first / run;
    for (int axis = outer_rank - 1; axis >= 0; rest /= info.dim(axis--)) {
      position += rest % info.dim(axis) * info.stride(axis);
    }
    visit(position * size, first * size, run * size);
  }
}

void CopyToMemory(const HostTensor& values, const TensorInfo& info, std::span<std::byte> memory) {
  ForEachRun(info, [&](size_t in_memory, size_t in_dense, size_t length) {
    std::memcpy(&memory[in_memory], &values.bytes()[in_dense], length);
  });
}

void CopyFromMemory(std::span<const std::byte> memory, const TensorInfo& info, HostTensor& values) {
  ForEachRun(info, [&](size_t in_memory, size_t in_dense, size_t length) {
    std::memcpy(&values.bytes()[in_dense], &memory[in_memory], length);
  });
}

}  // namespace tessera::conformance
