#include "conformance/suites/suites.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include "conformance/suites/seeds.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::conformance {
namespace {

constexpr const char* kTierNames[] = {"quick", "default", "full"};

// Neighbours often share some programs, so shards take turns by a few seeds at a time.
std::vector<Seed> ShardOf(std::vector<Seed> seeds, int shard, int shards) {
  const size_t run = std::clamp<size_t>(seeds.size() / shards / 64, 1, 8);
  std::vector<Seed> own;
  for (size_t i = 0; i < seeds.size(); ++i) {
    if (static_cast<int>(i / run % shards) == shard) own.push_back(std::move(seeds[i]));
  }
  return own;
}

absl::StatusOr<std::vector<Case>> Flattened(absl::StatusOr<std::vector<Batch>> batches) {
  TESSERA_RETURN_IF_ERROR(batches.status());
  std::vector<Case> cases;
  for (Batch& batch : *batches) std::ranges::move(batch, std::back_inserter(cases));
  return cases;
}

}  // namespace

absl::string_view NameOf(Tier tier) { return kTierNames[static_cast<int>(tier)]; }

absl::StatusOr<Tier> ParseTier(absl::string_view name) {
  TESSERA_ASSIGN_OR_RETURN(const int index,
                           FindName("tier", name, {std::begin(kTierNames), std::end(kTierNames)}));
  return static_cast<Tier>(index);
}

absl::StatusOr<std::vector<Batch>> BatchesOf(const DeviceInfo& device,
                                             const SuiteOptions& options) {
  if (options.shard < 0 || options.shard >= options.shards)
    return InvalidArgument("there is no shard ", options.shard, " among ", options.shards);
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Kin> kin, KinOf(options.ops));
  std::vector<std::vector<Seed>> by_kin(kin.size());
  TESSERA_RETURN_IF_ERROR(ForEachOnAllCores(kin.size(), [&](size_t i) -> absl::Status {
    TESSERA_ASSIGN_OR_RETURN(by_kin[i], SeedsOf(kin[i], device, options.tier));
    return absl::OkStatus();
  }));
  std::vector<Seed> seeds;
  for (size_t i = 0; i < kin.size(); ++i) {
    for (const Operator& op : kin[i]) {
      if (!IsSelected(op.name(), options.ops)) continue;
      std::ranges::copy_if(by_kin[i], std::back_inserter(seeds),
                           [&](const Seed& seed) { return seed.op == op.name(); });
    }
  }
  seeds = ShardOf(std::move(seeds), options.shard, options.shards);

  std::vector<Batch> batches(seeds.size());
  TESSERA_RETURN_IF_ERROR(ForEachOnAllCores(seeds.size(), [&](size_t i) {
    batches[i] = Grown(seeds[i], device, options.tier);
    return absl::OkStatus();
  }));
  std::erase_if(batches, [](const Batch& batch) { return batch.empty(); });
  return batches;
}

absl::StatusOr<std::vector<Case>> SuiteOf(absl::string_view op, const DeviceInfo& device,
                                          Tier tier) {
  return Flattened(BatchesOf(device, {tier, {std::string(op)}}));
}

absl::StatusOr<std::vector<Case>> AllSuites(const DeviceInfo& device, Tier tier) {
  return Flattened(BatchesOf(device, {tier}));
}

}  // namespace tessera::conformance
