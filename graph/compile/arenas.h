// Packs activations into arenas, so that those whose live ranges overlap never share a byte.
// memory_plan.h gives an example.

#ifndef TESSERA_GRAPH_COMPILE_ARENAS_H_
#define TESSERA_GRAPH_COMPILE_ARENAS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "graph/compile/memory_plan.h"

namespace tessera::graph {

struct Arenas {
  std::vector<int64_t> bytes;                  // Of each arena.
  std::vector<MemoryPlan::Address> addresses;  // By allocation. Only activations get one.
};

// An arena is larger than `limit` only if one activation is. It takes O(n log n) time.
Arenas PackActivations(std::span<const Allocation> allocations, int64_t limit);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_COMPILE_ARENAS_H_
