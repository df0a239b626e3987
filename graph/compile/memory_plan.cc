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

int64_t AlignedBytes(const Block& block) { return RoundUp(block.bytes, kBlockAlignment); }

absl::Status CheckAllocation(absl::string_view what, int64_t bytes, const DeviceInfo& device) {
  if (bytes <= device.max_allocation_bytes) return absl::OkStatus();
  return InvalidArgument(what, " takes ", bytes, " bytes, but the device allocates at most ",
                         device.max_allocation_bytes, " at once");
}

class Arena {
 public:
  // The start of the tightest gap between the blocks that are alive with `block`, or else their
  // end.
  int64_t FindRoom(const Block& block) const {
    int64_t end = 0;
    std::optional<std::pair<int64_t, int64_t>> best;  // Size and start.
    for (const auto& [start, other] : blocks_) {
      if (other->last_task < block.first_task || block.last_task < other->first_task) continue;
      if (const std::pair gap(start - end, end); gap.first >= block.bytes && (!best || gap < *best))
        best = gap;
      end = std::max(end, start + AlignedBytes(*other));
    }
    return best ? best->second : end;
  }

  void Add(const Block& block, int64_t start) {
    blocks_.emplace(start, &block);
    bytes_ = std::max(bytes_, start + block.bytes);
  }

  int64_t bytes() const { return bytes_; }

 private:
  std::multimap<int64_t, const Block*> blocks_;  // By start.
  int64_t bytes_ = 0;
};

MemoryPlan::Address Insert(const Block& block, int64_t limit, std::vector<Arena>& arenas) {
  for (size_t i = 0; i < arenas.size(); ++i) {
    const int64_t start = arenas[i].FindRoom(block);
    if (start > 0 && start + block.bytes > limit) continue;
    arenas[i].Add(block, start);
    return {i, start};
  }
  arenas.emplace_back().Add(block, 0);
  return {arenas.size() - 1, 0};
}

int64_t LiveBytes(std::span<const Block> blocks) {
  std::map<size_t, int64_t> changes;  // By task.
  for (const Block& block : blocks) {
    if (block.kind != Block::Kind::kActivation) continue;
    changes[block.first_task] += block.bytes;
    changes[block.last_task + 1] -= block.bytes;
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

absl::StatusOr<MemoryPlan> PlanMemory(std::span<const Block> blocks, const DeviceInfo& device) {
  std::vector<size_t> activations;
  for (size_t i = 0; i < blocks.size(); ++i) {
    TESSERA_RETURN_IF_ERROR(CheckAllocation(Quote(blocks[i].name), blocks[i].bytes, device));
    if (blocks[i].kind == Block::Kind::kActivation) activations.push_back(i);
  }
  std::ranges::stable_sort(activations, std::greater(), [&](size_t i) { return blocks[i].bytes; });

  MemoryPlan plan = {.addresses = std::vector<MemoryPlan::Address>(blocks.size()),
                     .live_bytes = LiveBytes(blocks)};
  // No tensor is to need 64-bit offsets only because of where it lies.
  const int64_t limit = std::min(device.max_allocation_bytes, kWideSpan - 1);
  std::vector<Arena> arenas;
  for (const size_t i : activations) plan.addresses[i] = Insert(blocks[i], limit, arenas);
  for (const Arena& arena : arenas) {
    plan.buffer_bytes.push_back(arena.bytes());
    plan.activation_bytes += arena.bytes();
  }
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i].kind == Block::Kind::kActivation) continue;
    plan.addresses[i] = {plan.buffer_bytes.size(), 0};
    plan.buffer_bytes.push_back(blocks[i].bytes);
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
