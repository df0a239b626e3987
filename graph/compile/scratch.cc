#include "graph/compile/scratch.h"

#include <algorithm>

#include "core/status.h"

namespace tessera::graph {

const Tensor* Scratch::Find(const Request& request) const {
  const auto found = buffers_.find({request.kind, request.index});
  if (found == buffers_.end()) return nullptr;
  const auto& [memory, bytes] = found->second;
  return memory.has_value() && bytes >= request.bytes ? &*memory : nullptr;
}

bool Scratch::DropIfSmall(const Request& request) {
  Buffer& buffer = buffers_[{request.kind, request.index}];
  return buffer.bytes < request.bytes && std::exchange(buffer.memory, std::nullopt).has_value();
}

absl::StatusOr<const Tensor*> Scratch::Take(const Request& request) {
  if (const Tensor* found = Find(request)) return found;
  Buffer& buffer = buffers_[{request.kind, request.index}];
  buffer.memory.reset();
  // A KV cache grows a little at each run, so it gets room for more.
  const int64_t roomy =
      std::min(buffer.bytes + buffer.bytes / 4, context_.info().max_allocation_bytes);
  const int64_t bytes = std::max(request.bytes, request.bytes > buffer.bytes ? roomy : 0);
  TESSERA_ASSIGN_OR_RETURN(buffer.memory,
                           Tensor::Allocate(context_, TensorInfo(DataType::kU8, {bytes})));
  buffer.bytes = bytes;
  return &*buffer.memory;
}

}  // namespace tessera::graph
