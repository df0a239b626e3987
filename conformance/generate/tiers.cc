#include "conformance/generate/tiers.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "conformance/check/capability.h"
#include "conformance/generate/base_batches.h"
#include "conformance/generate/case_traits.h"
#include "conformance/generate/dry_run.h"
#include "conformance/generate/edit/options.h"
#include "conformance/generate/edit/resizer.h"
#include "conformance/generate/written_cases.h"
#include "core/status.h"
#include "core/text.h"
#include "core/threads.h"

namespace tessera::conformance {
namespace {

constexpr const char* kTierNames[] = {"quick", "default", "full"};

// Neighbouring batches often share some programs, so each shard takes a few of them in a row.
std::vector<BaseBatch> ShardOf(std::vector<BaseBatch> bases, int shard, int shards) {
  const size_t run = std::clamp<size_t>(bases.size() / shards / 64, 1, 8);
  std::vector<BaseBatch> own;
  for (size_t i = 0; i < bases.size(); ++i) {
    if (static_cast<int>(i / run % shards) == shard) own.push_back(std::move(bases[i]));
  }
  return own;
}

absl::StatusOr<std::vector<Case>> Flattened(absl::StatusOr<std::vector<Batch>> batches) {
  TESSERA_RETURN_IF_ERROR(batches.status());
  std::vector<Case> cases;
  for (Batch& batch : *batches) std::ranges::move(batch, std::back_inserter(cases));
  return cases;
}

// The quick tier has this many batches of an operator with a small suite.
constexpr size_t kExtraBatches = 2;
constexpr int64_t kMostExtraElements = 1 << 18;

// A few evenly spaced batches of wanted cases that are small, not empty, and fit the device.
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
  for (const Case& start : SmallCasesOf(batches)) {
    const std::optional<Problem> problem = WithOption(start.problem, "dtype=" + dtype);
    if (!problem || !wanted({*problem})) continue;
    const DryRun dry_run(problem->op(), device);
    if (dry_run.ProgramsOf(*problem, dry_run.ChoiceFor(*problem)) && IsNonVacuous(*problem))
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

absl::StatusOr<TierBatches> TierBatches::Create(const DeviceInfo& described,
                                                const SuiteOptions& options) {
  const auto kept = std::make_shared<const DeviceInfo>(described);
  const DeviceInfo& device = *kept;
  if (options.shard < 0 || options.shard >= options.shards)
    return InvalidArgument("there is no shard ", options.shard, " among ", options.shards);
  TESSERA_ASSIGN_OR_RETURN(const std::vector<OperatorGroup> groups, OperatorGroupsOf(options.ops));
  const std::vector<absl::StatusOr<std::vector<BaseBatch>>> by_group = ParallelMap(
      groups.size(), [&](size_t i) { return BaseBatchesOf(groups[i], device, options.tier); });
  std::vector<BaseBatch> bases;
  for (size_t i = 0; i < groups.size(); ++i) {
    TESSERA_RETURN_IF_ERROR(by_group[i].status());
    for (const Operator& op : groups[i]) {
      if (!IsSelected(op.name(), options.ops)) continue;
      std::ranges::copy_if(*by_group[i], std::back_inserter(bases),
                           [&](const BaseBatch& base) { return base.op == op.name(); });
    }
  }
  TierBatches tier;
  for (const BaseBatch& base : ShardOf(std::move(bases), options.shard, options.shards))
    tier.makers_.emplace_back(
        [base, kept, size = options.tier] { return Expanded(base, *kept, size); });
  return tier;
}

absl::StatusOr<std::vector<Batch>> BatchesOf(const DeviceInfo& device,
                                             const SuiteOptions& options) {
  TESSERA_ASSIGN_OR_RETURN(const TierBatches tier, TierBatches::Create(device, options));
  std::vector<Batch> batches = ParallelMap(tier.size(), [&](size_t i) { return tier.At(i); });
  std::erase_if(batches, [](const Batch& batch) { return batch.empty(); });
  return batches;
}

absl::StatusOr<std::vector<Batch>> ExtraBatches(const DeviceInfo& device, const std::string& op,
                                                const std::string& dtype,
                                                absl::FunctionRef<bool(const Case&)> wanted) {
  TESSERA_ASSIGN_OR_RETURN(std::vector<OperatorGroup> groups, OperatorGroupsOf({&op, 1}));
  OperatorGroup& alone = groups.front();
  std::erase_if(alone, [&](const Operator& other) { return other.name() != op; });
  TESSERA_ASSIGN_OR_RETURN(const auto written, WrittenBatches(alone, device, Tier::kDefault));
  std::vector<Batch> batches = SomeWanted(written, device, wanted);
  if (batches.empty()) {
    TESSERA_ASSIGN_OR_RETURN(batches, WrittenBatches(alone, device, Tier::kFull));
    batches = SomeWanted(std::move(batches), device, wanted);
  }
  if (batches.empty() && !dtype.empty()) batches = SomeRetyped(written, dtype, device, wanted);
  for (Batch& batch : batches) {
    batch = Expanded({op, [&] { return batch; }}, device, Tier::kQuick);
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
