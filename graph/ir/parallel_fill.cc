#include "graph/ir/parallel_fill.h"

#include <algorithm>
#include <memory>

#include "core/math.h"
#include "core/threads.h"

namespace tessera::graph {
namespace {

// Starting a thread takes about as long as a tenth of this.
constexpr int64_t kElementsPerThread = int64_t{1} << 18;

}  // namespace

void ForEachShare(int64_t parts, int64_t elements, absl::FunctionRef<void(int64_t, int64_t)> work) {
  const int64_t shares = std::min(parts, elements / kElementsPerThread);
  if (shares <= 1) return work(0, parts);
  const int64_t share = CeilDiv(parts, shares);
  ParallelFor(CeilDiv(parts, share), CoreCount(), [&](size_t index, size_t /*thread*/) {
    const int64_t begin = static_cast<int64_t>(index) * share;
    work(begin, std::min(begin + share, parts));
  });
}

HostTensor ParallelFill(DataType dtype, const Dims& shape, int64_t parts,
                        absl::FunctionRef<void(std::byte*, int64_t, int64_t)> fill) {
  const int64_t elements = SaturatingProduct(shape);
  if (elements < kElementsPerThread) {
    HostTensor tensor(dtype, shape);
    if (elements > 0) fill(tensor.bytes().data(), 0, parts);
    return tensor;
  }
  std::byte* data = new std::byte[elements * SizeOf(dtype)];
  HostTensor tensor =
      HostTensor::Borrowed(dtype, shape, {data, [](const std::byte* owned) { delete[] owned; }});
  ForEachShare(parts, elements, [&](int64_t begin, int64_t end) { fill(data, begin, end); });
  return tensor;
}

}  // namespace tessera::graph
