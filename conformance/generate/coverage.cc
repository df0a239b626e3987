#include "conformance/generate/coverage.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "cl/ops/registry.h"
#include "conformance/generate/case_traits.h"
#include "conformance/generate/edit/options.h"
#include "conformance/generate/variants/variant_search.h"
#include "conformance/generate/written_cases.h"
#include "core/ops/case_line.h"
#include "core/status.h"
#include "core/threads.h"

namespace tessera::conformance {
namespace {

absl::StatusOr<std::vector<Goal>> GoalsOfGroup(const OperatorGroup& group, const DeviceInfo& device,
                                               std::span<const std::string> ops, Tier tier) {
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Batch> written,
                           WrittenBatches(group, device, Tier::kDefault));
  const std::vector<FoundVariant> found_variants =
      SearchVariants(ProblemsOf(SmallCasesOf(written)), device,
                     tier == Tier::kFull ? SearchDepth::kDeep : SearchDepth::kShallow);
  std::vector<Goal> goals;
  for (const Operator& op : group) {
    if (!IsSelected(op.name(), ops)) continue;
    std::vector<std::string> of_variants;
    for (const FoundVariant& found : found_variants) {
      if (found.problem.op().name() == op.name())
        std::ranges::copy(found.goals, std::back_inserter(of_variants));
    }
    std::erase_if(of_variants, [&](const std::string& what) {
      return tier != Tier::kFull && what.starts_with("choice ");
    });
    std::ranges::sort(of_variants);
    for (const std::string& what : OptionsOf(op, device)) goals.push_back({op.name(), what});
    for (const std::string& what : of_variants) goals.push_back({op.name(), what});
  }
  return goals;
}

}  // namespace

absl::StatusOr<std::vector<Goal>> GoalsOf(const DeviceInfo& device,
                                          std::span<const std::string> ops, Tier tier) {
  TESSERA_ASSIGN_OR_RETURN(const std::vector<OperatorGroup> groups, OperatorGroupsOf(ops));
  const auto goals_of = [&](size_t i) { return GoalsOfGroup(groups[i], device, ops, tier); };
  std::vector<Goal> goals;
  for (absl::StatusOr<std::vector<Goal>>& some : ParallelMap(groups.size(), goals_of)) {
    TESSERA_RETURN_IF_ERROR(some.status());
    std::ranges::move(*some, std::back_inserter(goals));
  }
  return goals;
}

void CountGoals(std::span<const Result> results, std::vector<Goal>& goals) {
  std::map<std::pair<std::string, std::string>, Goal*> by_name;
  for (Goal& goal : goals) by_name[{goal.op, goal.what}] = &goal;
  const std::vector<Operator> operators = KnownOperators();
  for (const Result& result : results) {
    if (result.outcome == Outcome::kSkipped) continue;
    const absl::StatusOr<Case> c = ParseCase(result.line, operators);
    // An empty case runs none of its variant's kernels.
    if (!c.ok() || IsEmpty(c->problem)) continue;
    std::vector<std::string> reached = OptionsIn(c->problem);
    if (c->variant) std::ranges::move(GoalsIn(*c->variant), std::back_inserter(reached));
    for (const std::string& what : reached) {
      const auto goal = by_name.find({c->problem.op().name(), what});
      if (goal != by_name.end())
        ++(result.outcome == Outcome::kPassed ? goal->second->passed : goal->second->failed);
    }
  }
}

}  // namespace tessera::conformance
