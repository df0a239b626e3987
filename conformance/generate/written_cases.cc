#include "conformance/generate/written_cases.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/match.h"
#include "cl/ops/registry.h"
#include "conformance/generate/builder/suite_builder.h"
#include "conformance/generate/case_traits.h"
#include "conformance/generate/edit/resizer.h"
#include "conformance/suites/families.h"
#include "conformance/suites/mutation_regressions.h"
#include "core/ops/catalogue.h"
#include "core/ops/known_operators.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::conformance {

absl::StatusOr<std::vector<OperatorGroup>> OperatorGroupsOf(std::span<const std::string> ops) {
  const std::vector<Operator> known = KnownOperators();
  std::vector<std::string> names;
  names.reserve(known.size());
  for (const Operator& op : known) names.push_back(op.name());
  for (const std::string& op : ops) {
    TESSERA_ASSIGN_OR_RETURN(const int index, FindName("operator", op, names));
    TESSERA_RETURN_IF_ERROR(FindImplementation(known[index]).status());
  }
  std::vector<OperatorGroup> all;
  std::string last;
  for (const Operator& op : RegisteredOperators()) {
    // conv3d is a family of its own only so that a build can leave it out.
    const std::string family = op.As<Conv3d>() != nullptr ? FamilyOf(Conv2d()) : FamilyOf(op);
    if (std::exchange(last, family) != family) all.emplace_back();
    all.back().push_back(op);
  }
  std::erase_if(all, [&](const OperatorGroup& group) {
    return std::ranges::none_of(group,
                                [&](const Operator& op) { return IsSelected(op.name(), ops); });
  });
  return all;
}

bool IsSelected(const std::string& op, std::span<const std::string> ops) {
  return ops.empty() || std::ranges::count(ops, op) > 0;
}

absl::StatusOr<std::vector<Batch>> WrittenBatches(const OperatorGroup& group,
                                                  const DeviceInfo& device, Tier tier) {
  SuiteBuilder builder(device, tier);
  for (const Operator& op : group) {
    ForEachOperator([&](const char* /*family*/, const auto& known) {
      if (&known.signature() == &op.signature()) AddCases(known, builder);
    });
  }
  return std::move(builder).Finish();
}

std::vector<Case> SmallCasesOf(std::span<const Batch> batches) {
  std::vector<Case> starts;
  for (const Batch& batch : batches) {
    const Case& c = BestToResize(batch);
    const int64_t elements = ElementBudgetFor(c.variant.value_or(Variant()));
    Problem problem = ScaledDown(c.problem, elements);
    if (!IsEmpty(problem) && ElementsOf(problem) <= 4 * elements)
      starts.push_back({std::move(problem), c.variant});
  }
  return starts;
}

std::vector<Problem> ProblemsOf(std::span<const Case> cases) {
  std::vector<Problem> problems;
  for (const Case& c : cases) problems.push_back(c.problem);
  return problems;
}

absl::StatusOr<std::vector<Batch>> MutationRegressionBatches(const OperatorGroup& group,
                                                             const DeviceInfo& device) {
  SuiteBuilder builder(device, Tier::kDefault);
  for (const Operator& op : group) {
    for (const char* line : kMutationRegressionCases) {
      if (absl::StartsWith(line, op.name() + " ")) builder.Add(line);
    }
  }
  return std::move(builder).Finish();
}

}  // namespace tessera::conformance
