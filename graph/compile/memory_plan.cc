#include "graph/compile/memory_plan.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "cl/abi/kernel_source.h"
#include "core/math.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::graph {
namespace {

int64_t AlignedBytes(const Allocation& allocation) {
  return RoundUp(allocation.bytes, kAllocationAlignment);
}

absl::Status CheckAllocation(absl::string_view what, int64_t bytes, const DeviceInfo& device) {
  if (bytes <= device.max_allocation_bytes) return absl::OkStatus();
  return InvalidArgument(what, " takes ", bytes, " bytes, but the device allocates at most ",
                         device.max_allocation_bytes, " at once");
}

class Arena {
 public:
  // Best fit: the start of the tightest gap among the allocations whose live ranges overlap this
  // one's. If no gap is large enough, it is the end of the last.
  int64_t FindOffset(const Allocation& allocation) const {
    int64_t end = 0;
    std::optional<std::pair<int64_t, int64_t>> best;  // Size and start.
    for (const auto& [start, other] : allocations_) {
      if (other->last_task < allocation.first_task || allocation.last_task < other->first_task)
        continue;
      if (const std::pair gap(start - end, end);
          gap.first >= allocation.bytes && (!best || gap < *best))
        best = gap;
      end = std::max(end, start + AlignedBytes(*other));
    }
    return best ? best->second : end;
  }

  void Add(const Allocation& allocation, int64_t start) {
    allocations_.emplace(start, &allocation);
    bytes_ = std::max(bytes_, start + allocation.bytes);
  }

  int64_t bytes() const { return bytes_; }

 private:
  std::multimap<int64_t, const Allocation*> allocations_;  // By start.
  int64_t bytes_ = 0;
};

MemoryPlan::Address Insert(const Allocation& allocation, int64_t limit,
                           std::vector<Arena>& arenas) {
  for (size_t i = 0; i < arenas.size(); ++i) {
    const int64_t start = arenas[i].FindOffset(allocation);
    if (start > 0 && start + allocation.bytes > limit) continue;
    arenas[i].Add(allocation, start);
    return {i, start};
  }
  arenas.emplace_back().Add(allocation, 0);
  return {arenas.size() - 1, 0};
}

int64_t LiveBytes(std::span<const Allocation> allocations) {
  std::map<size_t, int64_t> changes;  // By task.
  for (const Allocation& allocation : allocations) {
    if (allocation.kind != Allocation::Kind::kActivation) continue;
    changes[allocation.first_task] += allocation.bytes;
    changes[allocation.last_task + 1] -= allocation.bytes;
  }
  int64_t live = 0;
  int64_t most = 0;
  for (const auto& [task, change] : changes) {
    live += change;
    most = std::max(most, live);
  }
  return most;
}

}  // namespace

absl::StatusOr<MemoryPlan> PlanMemory(std::span<const Allocation> allocations,
                                      const DeviceInfo& device) {
  std::vector<size_t> activations;
  for (size_t i = 0; i < allocations.size(); ++i) {
    TESSERA_RETURN_IF_ERROR(
        CheckAllocation(Quote(allocations[i].name), allocations[i].bytes, device));
    if (allocations[i].kind == Allocation::Kind::kActivation) activations.push_back(i);
  }
  std::ranges::stable_sort(activations, std::greater(),
                           [&](size_t i) { return allocations[i].bytes; });

  MemoryPlan plan = {.addresses = std::vector<MemoryPlan::Address>(allocations.size()),
                     .live_bytes = LiveBytes(allocations)};
  // Arenas stay small enough that a tensor's position never forces 64-bit offsets on a kernel.
  const int64_t limit = std::min(device.max_allocation_bytes, kWideSpan - 1);
  std::vector<Arena> arenas;
  for (const size_t i : activations) plan.addresses[i] = Insert(allocations[i], limit, arenas);
  for (const Arena& arena : arenas) {
    plan.buffer_bytes.push_back(arena.bytes());
    plan.activation_bytes += arena.bytes();
  }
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
  TESSERA_RETURN_IF_ERROR(CheckAllocation("the workspace", workspace_bytes, device));
  const int64_t total =
      std::accumulate(plan.buffer_bytes.begin(), plan.buffer_bytes.end(), workspace_bytes);
  if (total <= device.global_memory_bytes) return absl::OkStatus();
  return InvalidArgument("the graph takes ", total, " bytes, but the device has ",
                         device.global_memory_bytes);
}

}  // namespace tessera::graph
