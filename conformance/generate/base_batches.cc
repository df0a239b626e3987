#include "conformance/generate/base_batches.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "conformance/check/capability.h"
#include "conformance/generate/case_traits.h"
#include "conformance/generate/dry_run.h"
#include "conformance/generate/edit/options.h"
#include "conformance/generate/edit/placement.h"
#include "conformance/generate/edit/resizer.h"
#include "conformance/generate/expand/perturbed_cases.h"
#include "conformance/generate/expand/resized_cases.h"
#include "conformance/generate/variants/pairwise.h"
#include "conformance/generate/variants/variant_search.h"
#include "core/status.h"
#include "xxhash.h"

namespace tessera::conformance {
namespace {

const std::string& OperatorOf(const Batch& batch) { return batch.front().problem.op().name(); }

// Collects the base batches of one operator group. It tracks the coverage goals that they reach, so
// that each later step adds only what is still missing.
class BaseBatchCollector {
 public:
  explicit BaseBatchCollector(const DeviceInfo& device) : device_(device) {}

  void Add(std::vector<Batch> batches) {
    for (Batch& batch : batches) {
      std::erase_if(batch, [&](const Case& c) { return !lines_.insert(FormatCase(c)).second; });
      if (batch.empty()) continue;
      const DryRun dry_run(batch.front().problem.op(), device_);
      for (const Case& c : batch) {
        if (IsEmpty(c.problem) || MissingForTensors(c.problem, device_)) continue;
        Note(OperatorOf(batch), dry_run.VariantOf(c));
        for (std::string& option : OptionsIn(c.problem))
          reached_.emplace(OperatorOf(batch), std::move(option));
      }
      bases_.push_back({OperatorOf(batch), [batch] { return batch; }});
    }
  }

  void AddPairs(std::span<const FoundVariant> found_variants, Levels::Grain grain) {
    Add(CoverPairs(found_variants, Levels(found_variants, grain), swept_, device_));
  }

  // Adds each option that no case has yet, on the first of `starts` that accepts it.
  void AddOptions(const Operator& op, std::span<const Problem> starts) {
    const DryRun dry_run(op, device_);
    for (const std::string& option : OptionsOf(op, device_)) {
      for (size_t i = 0; i < starts.size() && !reached_.contains({op.name(), option}); ++i) {
        if (starts[i].op().name() != op.name()) continue;
        std::optional<Problem> problem = WithOption(starts[i], option);
        // A 2D image must be dense.
        if (!problem)
          problem = WithOption(Placed(starts[i], Placement::kDense).value_or(starts[i]), option);
        if (problem && dry_run.ProgramsOf(*problem, dry_run.ChoiceFor(*problem)) &&
            IsNonVacuous(*problem))
          Add({{{*problem}}});
      }
    }
  }

  // Adds the variants that reach a new goal. Those that differ only in launch hints share a batch.
  void AddFoundVariants(std::span<const FoundVariant> found_variants,
                        const std::shared_ptr<const std::vector<Problem>>& starts) {
    std::map<std::pair<std::string, std::string>, std::vector<const FoundVariant*>> programs;
    for (const FoundVariant& found : found_variants) {
      const std::string& op = found.problem.op().name();
      if (std::ranges::all_of(
              found.goals, [&](const std::string& goal) { return reached_.contains({op, goal}); }))
        continue;
      Note(op, found.variant);
      programs[{op, found.variant.family +
                        FormatVariant(WithoutLaunchHints(WithoutGemmPart(found.variant)))}]
          .push_back(&found);
    }
    for (const auto& [key, same] : programs) {
      std::vector<Variant> variants;
      for (const FoundVariant* found : same)
        std::ranges::move(WithFewSlices(found->variant), std::back_inserter(variants));
      bases_.push_back(
          {key.first, [problem = same.front()->problem, variants, starts, &device = device_] {
             return OnASmallProblem(variants, problem, *starts, device);
           }});
    }
  }

  std::vector<BaseBatch> Take() { return std::move(bases_); }

 private:
  void Note(const std::string& op, const Variant& variant) {
    if (swept_.empty() || swept_.back() != variant) swept_.push_back(variant);
    for (std::string& goal : GoalsIn(variant)) reached_.emplace(op, std::move(goal));
  }

  static std::vector<Variant> WithFewSlices(const Variant& variant) {
    constexpr int kMostSlices = 8;
    const auto split = variant.parameters.find("split");
    if (split == variant.parameters.end() || split->second <= 2) return {variant};
    return {WithValue(variant, "split", 2),
            WithValue(variant, "split", std::min(split->second, kMostSlices))};
  }

  // Prefers the problem for which the variants were chosen, scaled down, because it has the
  // programs that users would get.
  static Batch OnASmallProblem(const std::vector<Variant>& variants, const Problem& found,
                               std::span<const Problem> starts, const DeviceInfo& device) {
    const DryRun dry_run(found.op(), device);
    const int64_t elements = ElementBudgetFor(variants.front());
    const auto takes = [&](const Problem& problem) {
      return problem.op().name() == found.op().name() && !MissingForTensors(problem, device) &&
             ElementsOf(problem) <= 4 * elements && dry_run.ProgramsOf(problem, variants.front()) &&
             IsNonVacuous(problem);
    };
    Problem problem = ScaledDown(found, elements);
    if (!takes(problem)) {
      const auto start = std::ranges::find_if(starts, takes);
      if (start == starts.end()) return {};
      problem = *start;
    }
    Batch batch;
    for (const Variant& variant : variants) batch.push_back({problem, variant});
    return batch;
  }

  const DeviceInfo& device_;
  std::vector<BaseBatch> bases_;
  std::set<std::string> lines_;
  std::set<std::pair<std::string, std::string>> reached_;  // Goals, with their operators.
  std::vector<Variant> swept_;
};

// An evenly spaced sample of each operator's batches, among those that are quick to build and run.
std::vector<Batch> QuickShare(std::vector<Batch> batches, const DeviceInfo& device) {
  constexpr int64_t kLongSource = 40000;
  constexpr int64_t kLargeCase = 1 << 18;
  constexpr size_t kOneIn = 8;
  std::map<std::string, std::vector<Batch>> by_operator;
  for (Batch& batch : batches) {
    std::erase_if(batch, [](const Case& c) { return ElementsOf(c.problem) > kLargeCase; });
    if (!batch.empty()) by_operator[OperatorOf(batch)].push_back(std::move(batch));
  }
  std::vector<Batch> share;
  for (auto& [op, own] : by_operator) {
    const DryRun dry_run(own.front().front().problem.op(), device);
    const auto is_quick = [&](const Batch& batch) {
      const Case& c = batch.front();
      const std::optional<ProgramSet> programs =
          dry_run.ProgramsOf(c.problem, dry_run.VariantOf(c));
      return programs && programs->bytes() < kLongSource;
    };
    const size_t count = std::min(own.size(), 2 + own.size() / kOneIn);
    const size_t before = share.size();
    for (size_t i = 0; i < count; ++i) {
      const std::span stretch(own.data() + i * own.size() / count,
                              own.data() + (i + 1) * own.size() / count);
      if (const auto quick = std::ranges::find_if(stretch, is_quick); quick != stretch.end())
        share.push_back(*quick);
    }
    if (share.size() == before) share.push_back(own.front());
  }
  return share;
}

}  // namespace

absl::StatusOr<std::vector<BaseBatch>> BaseBatchesOf(const OperatorGroup& group,
                                                     const DeviceInfo& device, Tier tier) {
  TESSERA_ASSIGN_OR_RETURN(std::vector<Batch> written,
                           WrittenBatches(group, device, Tier::kDefault));
  BaseBatchCollector collector(device);
  if (tier == Tier::kQuick) {
    collector.Add(QuickShare(std::move(written), device));
    return collector.Take();
  }
  const auto starts =
      std::make_shared<const std::vector<Problem>>(ProblemsOf(SmallCasesOf(written)));
  collector.Add(std::move(written));
  collector.AddPairs(SearchVariants(*starts, device, SearchDepth::kShallow), Levels::Grain::kThree);
  TESSERA_ASSIGN_OR_RETURN(written, MutationRegressionBatches(group, device));
  collector.Add(std::move(written));
  if (tier == Tier::kDefault) return collector.Take();

  TESSERA_ASSIGN_OR_RETURN(written, WrittenBatches(group, device, Tier::kFull));
  std::vector<Problem> small_problems = *starts;
  std::ranges::move(ProblemsOf(SmallCasesOf(written)), std::back_inserter(small_problems));
  collector.Add(std::move(written));
  for (const Operator& op : group) collector.AddOptions(op, small_problems);
  const std::vector<FoundVariant> found_variants =
      SearchVariants(*starts, device, SearchDepth::kDeep);
  collector.AddFoundVariants(found_variants, starts);
  collector.AddPairs(found_variants, Levels::Grain::kEachValue);
  return collector.Take();
}

Batch Expanded(const BaseBatch& base, const DeviceInfo& device, Tier tier) {
  constexpr BatchSizes kSizesByTier[] = {{10, 6}, {16, 8}, {32, 20}};
  Batch batch = base.make();
  if (batch.empty()) return batch;
  const std::string line = FormatCase(batch.front());
  Random random(XXH64(line.data(), line.size(), 0));
  const size_t written = batch.size();
  AddResizedCases(batch, device, kSizesByTier[static_cast<int>(tier)], random);
  if (tier == Tier::kQuick) return batch;
  AddPerturbedCases(batch, device, random);
  AddTailCases(batch, written, device, random);
  return batch;
}

}  // namespace tessera::conformance
