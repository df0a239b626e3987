// Static memory planning. Activations whose live ranges do not overlap share memory in an arena.
//
// The planner is greedy by size. It takes the largest activation first, and puts each in the
// tightest gap between those that are live at the same time. For a chain x -> a -> b -> c -> y:
//
//   activation  bytes  live in tasks  offset in the arena
//   a           1024   0 to 1         0
//   b           512    1 to 2         1024
//   c           256    2 to 3         0, since a is dead by then
//
// An arena is one device buffer, so a further one starts when the device's limit on a buffer is
// reached. Inputs, outputs and constants each get a buffer of their own.

#ifndef TESSERA_GRAPH_COMPILE_MEMORY_PLAN_H_
#define TESSERA_GRAPH_COMPILE_MEMORY_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "core/host_tensor.h"

namespace tessera::graph {

inline constexpr int64_t kAllocationAlignment = 128;

// The memory of one value and of all its views.
struct Allocation {
  enum class Kind {
    kActivation,     // An intermediate value. It shares memory with those live at other times.
    kInputOrOutput,  // Of the graph.
    kConstant,
  };

  std::string name;
  Kind kind = Kind::kActivation;
  int64_t bytes = 0;
  std::shared_ptr<const HostTensor> data;  // Of a constant.
  // An activation's live range: from the task that writes it to the last one that reads it.
  size_t first_task = 0;
  size_t last_task = 0;
};

struct MemoryPlan {
  struct Address {
    size_t buffer = 0;
    int64_t byte = 0;
  };

  std::vector<int64_t> buffer_bytes;  // The arenas, then each of the other allocations.
  std::vector<Address> addresses;     // By allocation.
  int64_t activation_bytes = 0;       // The arenas' total size.
  int64_t live_bytes = 0;             // The peak size of the live activations.
};

// InvalidArgument if the device's memory is too small.
absl::StatusOr<MemoryPlan> PlanMemory(std::span<const Allocation> allocations,
                                      const DeviceInfo& device);
// The same check with a workspace, whose size is known only once the tasks are planned.
absl::Status CheckWorkspaceFits(const MemoryPlan& plan, int64_t workspace_bytes,
                                const DeviceInfo& device);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_COMPILE_MEMORY_PLAN_H_
