// How the host writes a tensor that may be large: on several threads, without zeroing it first.

#ifndef TESSERA_GRAPH_IR_PARALLEL_FILL_H_
#define TESSERA_GRAPH_IR_PARALLEL_FILL_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "core/host_tensor.h"

namespace tessera::graph {

// Divides the range from 0 to `parts` among as many threads as `elements` are worth.
void ForEachShare(int64_t parts, int64_t elements,
                  absl::FunctionRef<void(int64_t begin, int64_t end)> work);

// A new tensor. Between them, the calls of `fill` on shares of `parts` must write all its bytes.
HostTensor ParallelFill(DataType dtype, const Dims& shape, int64_t parts,
                        absl::FunctionRef<void(std::byte* data, int64_t begin, int64_t end)> fill);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IR_PARALLEL_FILL_H_
