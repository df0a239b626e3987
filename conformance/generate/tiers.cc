#include "conformance/generate/tiers.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <utility>

#include "conformance/check/capability.h"
#include "conformance/generate/options.h"
#include "conformance/generate/rehearsal.h"
#include "conformance/generate/resizer.h"
#include "conformance/generate/seeds.h"
#include "core/status.h"
#include "core/text.h"
#include "core/threads.h"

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

// As many as the quick tier has of a small operator.
constexpr size_t kExtraBatches = 2;
constexpr int64_t kMostExtraElements = 1 << 18;

// An even share of the small cases that the device can hold and that have something to compute.
std::vector<Batch> SomeWanted(std::vector<Batch> batches, const DeviceInfo& device,
                              absl::FunctionRef<bool(const Case&)> wanted) {
  for (Batch& batch : batches) {
    std::erase_if(batch, [&](const Case& c) {
      return ElementsOf(c.problem) > kMostExtraElements || IsEmpty(c.problem) ||
             MissingForTensors(c.problem, device) || !wanted(c);
    });
  }
  std::erase_if(batches, [](const Batch& batch) { return batch.empty(); });
  std::vector<Batch> some(std::min(batches.size(), kExtraBatches));
  for (size_t i = 0; i < some.size(); ++i) some[i] = batches[i * batches.size() / some.size()];
  return some;
}

std::vector<Batch> SomeRetyped(const std::vector<Batch>& batches, const std::string& dtype,
                               const DeviceInfo& device,
                               absl::FunctionRef<bool(const Case&)> wanted) {
  std::vector<Batch> some;
  for (const Case& start : StartsOf(batches)) {
    const std::optional<Problem> problem = WithOption(start.problem, "dtype=" + dtype);
    if (!problem || !wanted({*problem})) continue;
    const Rehearsal rehearsal(problem->op(), device);
    if (rehearsal.ProgramsOf(*problem, rehearsal.ChoiceFor(*problem)) && IsTelling(*problem))
      some.push_back({{*problem}});
    if (some.size() == kExtraBatches) break;
  }
  return some;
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
  const std::vector<absl::StatusOr<std::vector<Seed>>> by_kin =
      ParallelMap(kin.size(), [&](size_t i) { return SeedsOf(kin[i], device, options.tier); });
  std::vector<Seed> seeds;
  for (size_t i = 0; i < kin.size(); ++i) {
    TESSERA_RETURN_IF_ERROR(by_kin[i].status());
    for (const Operator& op : kin[i]) {
      if (!IsSelected(op.name(), options.ops)) continue;
      std::ranges::copy_if(*by_kin[i], std::back_inserter(seeds),
                           [&](const Seed& seed) { return seed.op == op.name(); });
    }
  }
  seeds = ShardOf(std::move(seeds), options.shard, options.shards);

  std::vector<Batch> batches =
      ParallelMap(seeds.size(), [&](size_t i) { return Grown(seeds[i], device, options.tier); });
  std::erase_if(batches, [](const Batch& batch) { return batch.empty(); });
  return batches;
}

absl::StatusOr<std::vector<Batch>> ExtraBatches(const DeviceInfo& device, const std::string& op,
                                                const std::string& dtype,
                                                absl::FunctionRef<bool(const Case&)> wanted) {
  TESSERA_ASSIGN_OR_RETURN(std::vector<Kin> kin, KinOf({&op, 1}));
  Kin& alone = kin.front();
  std::erase_if(alone, [&](const Operator& other) { return other.name() != op; });
  TESSERA_ASSIGN_OR_RETURN(const auto written, WrittenBatches(alone, device, Tier::kDefault));
  std::vector<Batch> batches = SomeWanted(written, device, wanted);
  if (batches.empty()) {
    TESSERA_ASSIGN_OR_RETURN(batches, WrittenBatches(alone, device, Tier::kFull));
    batches = SomeWanted(std::move(batches), device, wanted);
  }
  if (batches.empty() && !dtype.empty()) batches = SomeRetyped(written, dtype, device, wanted);
  for (Batch& batch : batches) {
    batch = Grown({op, [&] { return batch; }}, device, Tier::kQuick);
    std::erase_if(batch, [&](const Case& c) { return !wanted(c); });
  }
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
