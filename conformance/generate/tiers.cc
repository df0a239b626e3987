#include "conformance/generate/tiers.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "cl/ops/registry.h"
#include "conformance/check/capability.h"
#include "conformance/generate/dry_run.h"
#include "conformance/generate/grow.h"
#include "conformance/generate/variant_cases.h"
#include "conformance/generate/written_cases.h"
#include "conformance/suites/suites.h"
#include "core/status.h"
#include "core/text.h"
#include "core/threads.h"

namespace tessera::conformance {
namespace {

constexpr const char* kTierNames[] = {"quick", "default", "full"};

// An evenly spaced sample of an operator's batches, among those that are quick to build and run.
std::vector<Batch> QuickShare(std::vector<Batch> batches, const DryRun& dry_run) {
  constexpr int64_t kLongSource = 40000;
  constexpr size_t kOneIn = 8;
  for (Batch& batch : batches)
    std::erase_if(batch, [](const Case& c) { return !IsSmall(c.problem); });
  std::erase_if(batches, [](const Batch& batch) { return batch.empty(); });
  const auto is_quick = [&](const Batch& batch) {
    const auto programs = dry_run.ProgramsOf(batch[0].problem, dry_run.VariantOf(batch[0]));
    return programs && programs->bytes() < kLongSource;
  };
  std::vector<Batch> share;
  const size_t count = std::min(batches.size(), 2 + batches.size() / kOneIn);
  for (size_t i = 0; i < count; ++i) {
    const std::span stretch(batches.data() + i * batches.size() / count,
                            batches.data() + (i + 1) * batches.size() / count);
    if (const auto quick = std::ranges::find_if(stretch, is_quick); quick != stretch.end())
      share.push_back(*quick);
  }
  if (share.empty() && !batches.empty()) share.push_back(batches.front());
  return share;
}

// The survey of a group's variants takes seconds, so it waits until a batch needs it. The number of
// batches cannot wait, so each operator reserves some, and its variants are dealt out among them.
class LazyPlan {
 public:
  LazyPlan(OperatorGroup group, const DeviceInfo& device, Tier tier)
      : group_(std::move(group)), device_(device), tier_(tier) {}

  std::vector<Batch> Share(const std::string& op, size_t share, size_t shares) {
    // Creating the tier has checked the suites, and a test has checked the probes.
    std::call_once(planned_, [&] { plan_ = PlanVariantBatches(group_, device_, tier_).value(); });
    std::vector<Batch> batches;
    const auto makers = plan_.find(op);
    for (size_t i = share; makers != plan_.end() && i < makers->second.size(); i += shares)
      std::ranges::move(makers->second[i](), std::back_inserter(batches));
    return batches;
  }

 private:
  OperatorGroup group_;
  const DeviceInfo& device_;
  Tier tier_;
  std::once_flag planned_;
  std::map<std::string, std::vector<BatchMaker>> plan_;
};

size_t SharesFor(const Problem& problem, const DeviceInfo& device, Tier tier) {
  const size_t listed = FindImplementation(problem.op())->variants(problem, device).size();
  return 1 + (tier == Tier::kFull ? 4 * listed : tier == Tier::kDefault ? listed / 2 : listed / 32);
}

}  // namespace

absl::string_view NameOf(Tier tier) { return kTierNames[static_cast<int>(tier)]; }

absl::StatusOr<Tier> ParseTier(absl::string_view name) {
  TESSERA_ASSIGN_OR_RETURN(const int index,
                           FindName("tier", name, {std::begin(kTierNames), std::end(kTierNames)}));
  return static_cast<Tier>(index);
}

absl::StatusOr<TierBatches> TierBatches::Create(const DeviceInfo& device,
                                                const SuiteOptions& options) {
  if (options.shard < 0 || options.shard >= options.shards)
    return InvalidArgument("there is no shard ", options.shard, " among ", options.shards);
  TESSERA_ASSIGN_OR_RETURN(const std::vector<OperatorGroup> groups, OperatorGroupsOf(options.ops));
  TierBatches tier;
  tier.device_ = std::make_shared<const DeviceInfo>(device);
  tier.tier_ = options.tier;
  std::vector<std::pair<Operator, std::shared_ptr<LazyPlan>>> ops;
  for (const OperatorGroup& group : groups) {
    const auto plan = std::make_shared<LazyPlan>(group, *tier.device_, options.tier);
    for (const Operator& op : group) {
      // The plan draws on every line of each suite in the group.
      if (!HasBuiltInKernels(op) || RegisteredSuite(op.name()))
        TESSERA_RETURN_IF_ERROR(CarriersOf(op, device).status());
      if (IsSelected(op.name(), options.ops)) ops.emplace_back(op, plan);
    }
  }
  auto written = ParallelMap(
      ops.size(), [&](size_t i) { return WrittenBatches(ops[i].first, device, options.tier); });
  std::vector<BatchMaker> all;
  std::vector<BatchMaker> of_variants;
  for (size_t i = 0; i < ops.size(); ++i) {
    const auto& [op, plan] = ops[i];
    TESSERA_ASSIGN_OR_RETURN(std::vector<Batch> batches, std::move(written[i]));
    if (batches.empty()) continue;
    const size_t shares = SharesFor(batches[0][0].problem, device, options.tier);
    for (size_t share = 0; share < shares; ++share) {
      of_variants.emplace_back([lazy = plan, name = op.name(), share, shares] {
        return lazy->Share(name, share, shares);
      });
    }
    if (options.tier == Tier::kQuick) batches = QuickShare(std::move(batches), DryRun(op, device));
    for (Batch& batch : batches)
      all.emplace_back([own = std::move(batch)] { return std::vector<Batch>{own}; });
  }
  std::ranges::move(of_variants, std::back_inserter(all));
  // Neighbouring batches often share some programs, so each shard takes a few of them in a row.
  const size_t run = std::clamp<size_t>(all.size() / options.shards / 64, 1, 8);
  for (size_t i = 0; i < all.size(); ++i) {
    if (static_cast<int>(i / run % options.shards) == options.shard)
      tier.seeds_.push_back(std::move(all[i]));
  }
  return tier;
}

Batch TierBatches::At(size_t index) const {
  Batch cases;
  for (Batch& seed : SeedsAt(index))
    std::ranges::move(Grown(std::move(seed), *device_, tier_), std::back_inserter(cases));
  return cases;
}

absl::StatusOr<std::vector<Batch>> BatchesOf(const DeviceInfo& device,
                                             const SuiteOptions& options) {
  TESSERA_ASSIGN_OR_RETURN(const TierBatches tier, TierBatches::Create(device, options));
  std::vector<Batch> batches = ParallelMap(tier.size(), [&](size_t i) { return tier.At(i); });
  std::erase_if(batches, [](const Batch& batch) { return batch.empty(); });
  return batches;
}

absl::StatusOr<std::vector<Batch>> ExtraBatches(const DeviceInfo& device, const std::string& op,
                                                absl::FunctionRef<bool(const Case&)> wanted) {
  constexpr size_t kExtraBatches = 2;
  const auto unwanted = [&](const Case& c) {
    return !IsSmall(c.problem) || MissingForTensors(c.problem, device) || !wanted(c);
  };
  std::vector<Batch> extra;
  for (const Tier size : {Tier::kDefault, Tier::kFull}) {
    if (!extra.empty()) break;
    TESSERA_ASSIGN_OR_RETURN(const TierBatches tier, TierBatches::Create(device, {size, {op}}));
    for (size_t i = 0; i < tier.size() && extra.size() < kExtraBatches; ++i) {
      for (Batch& seed : tier.SeedsAt(i)) {
        std::erase_if(seed, unwanted);
        if (seed.empty()) continue;
        std::erase_if(extra.emplace_back(Grown(seed, device, Tier::kQuick)), unwanted);
      }
    }
  }
  return extra;
}

}  // namespace tessera::conformance
