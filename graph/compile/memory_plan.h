// Packing blocks into buffers, so that activations that are never alive together share memory.

#ifndef TESSERA_GRAPH_COMPILE_MEMORY_PLAN_H_
#define TESSERA_GRAPH_COMPILE_MEMORY_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "graph/compile/placement.h"

namespace tessera::graph {

inline constexpr int64_t kBlockAlignment = 128;

struct MemoryPlan {
  struct Address {
    size_t buffer = 0;
    int64_t byte = 0;
  };

  std::vector<int64_t> buffer_bytes;  // The arenas of activations, then one for each other block.
  std::vector<Address> addresses;     // By block.
  int64_t activation_bytes = 0;       // Of the arenas.
  int64_t live_bytes = 0;             // The most that any task needs of them.
};

// InvalidArgument if the device's memory is too small.
absl::StatusOr<MemoryPlan> PlanMemory(std::span<const Block> blocks, const DeviceInfo& device);
// The same check with a workspace, whose size is known only once the tasks are planned.
absl::Status CheckWorkspaceFits(const MemoryPlan& plan, int64_t workspace_bytes,
                                const DeviceInfo& device);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_COMPILE_MEMORY_PLAN_H_
