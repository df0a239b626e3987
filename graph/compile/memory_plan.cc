#include "graph/compile/memory_plan.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cl/abi/kernel_source.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/compile/arenas.h"

namespace tessera::graph {
namespace {

absl::Status TooLarge(absl::string_view what, int64_t bytes, const DeviceInfo& device) {
  return InvalidArgument(what, " takes ", bytes, " bytes, but the device allocates at most ",
                         device.max_allocation_bytes, " at once");
}

int64_t LiveBytes(std::span<const Allocation> allocations) {
  std::vector<int64_t> changes;  // By task.
  for (const Allocation& allocation : allocations) {
    if (allocation.kind != Allocation::Kind::kActivation) continue;
    changes.resize(std::max({changes.size(), allocation.first_task + 1, allocation.last_task + 2}));
    changes[allocation.first_task] += allocation.bytes;
    changes[allocation.last_task + 1] -= allocation.bytes;
  }
  int64_t live = 0;
  int64_t most = 0;
  for (const int64_t change : changes) {
    live += change;
    most = std::max(most, live);
  }
  return most;
}

}  // namespace

absl::StatusOr<MemoryPlan> PlanMemory(std::span<const Allocation> allocations,
                                      const DeviceInfo& device) {
  for (const Allocation& allocation : allocations) {
    if (allocation.bytes > device.max_allocation_bytes)
      return TooLarge(Quote(allocation.name), allocation.bytes, device);
  }
  // Arenas stay small enough that a tensor's position never forces 64-bit offsets on a kernel.
  Arenas arenas =
      PackActivations(allocations, std::min(device.max_allocation_bytes, kWideSpan - 1));
  MemoryPlan plan = {.buffer_bytes = std::move(arenas.bytes),
                     .addresses = std::move(arenas.addresses),
                     .live_bytes = LiveBytes(allocations)};
  for (const int64_t bytes : plan.buffer_bytes) plan.activation_bytes += bytes;
  for (size_t i = 0; i < allocations.size(); ++i) {
    if (allocations[i].kind == Allocation::Kind::kActivation) continue;
    plan.addresses[i] = {plan.buffer_bytes.size(), 0};
    plan.buffer_bytes.push_back(allocations[i].bytes);
  }
  TESSERA_RETURN_IF_ERROR(CheckWorkspaceFits(plan, 0, device));
  return plan;
}

absl::Status CheckWorkspaceFits(const MemoryPlan& plan, int64_t workspace_bytes,
                                const DeviceInfo& device) {
  if (workspace_bytes > device.max_allocation_bytes)
    return TooLarge("the workspace", workspace_bytes, device);
  const int64_t total =
      std::accumulate(plan.buffer_bytes.begin(), plan.buffer_bytes.end(), workspace_bytes);
  if (total <= device.global_memory_bytes) return absl::OkStatus();
  return InvalidArgument("the graph takes ", total, " bytes, but the device has ",
                         device.global_memory_bytes);
}

}  // namespace tessera::graph
