#include "tools/commands/conform/tier_cases.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cl/ops/registry.h"
#include "conformance/check/check.h"
#include "core/status.h"
#include "core/text.h"
#include "tools/io/operator_text.h"

namespace tessera {
namespace {

using conformance::CaseFilter;
using conformance::Requirement;
using conformance::Result;
using conformance::Tier;
using Batches = std::vector<std::vector<Result>>;

absl::StatusOr<Batches> KeptBatches(const DeviceInfo& device, Tier tier,
                                    const std::set<std::string>& ops, const CaseFilter& case_filter,
                                    Shard shard = {}) {
  TESSERA_ASSIGN_OR_RETURN(
      std::vector<conformance::Batch> all,
      conformance::BatchesOf(device, {tier, {ops.begin(), ops.end()}, shard.index, shard.count}));
  Batches kept;
  for (conformance::Batch& batch : all) {
    // A line takes far less memory than its case.
    std::vector<Result> described = DescribeKept(std::exchange(batch, {}), case_filter);
    if (!described.empty()) kept.push_back(std::move(described));
  }
  return kept;
}

void DropMet(const Batches& batches, std::vector<Requirement>& requirements) {
  for (const std::vector<Result>& batch : batches) {
    for (const Result& result : batch)
      std::erase_if(requirements,
                    [&](const Requirement& requirement) { return requirement.IsMetBy(result); });
  }
}

std::vector<std::string> TypesOf(const std::string& name) {
  const std::vector<Operator> ops = RegisteredOperators();
  return TypeNames(*std::ranges::find(ops, name, &Operator::name));
}

bool IsListedType(const Requirement& requirement) {
  return requirement.dtype.empty() ||
         std::ranges::count(TypesOf(requirement.op), requirement.dtype) > 0;
}

// With no operator named, a type stands for every operator that has it.
std::vector<Requirement> RequirementsByOperator(CaseFilter case_filter) {
  if (!case_filter.ops.empty() || case_filter.dtypes.empty()) return case_filter.Requirements();
  for (const Operator& op : RegisteredOperators()) case_filter.ops.insert(op.name());
  std::vector<Requirement> requirements = case_filter.Requirements();
  std::erase_if(requirements,
                [](const Requirement& requirement) { return !IsListedType(requirement); });
  return requirements;
}

absl::Status Refusal(const std::vector<Requirement>& unmet, const CaseFilter& case_filter) {
  const auto why = [&](std::string* text, const Requirement& requirement) {
    absl::StrAppend(text, "there is no case of ", requirement.Text());
    if (!IsListedType(requirement)) {
      absl::StrAppend(text, ", as its types are ", absl::StrJoin(TypesOf(requirement.op), ","));
    } else if (case_filter.filters.size() == 1 && case_filter.excludes.empty()) {
      absl::StrAppend(text, " whose line has ", Quote(*case_filter.filters.begin()));
    } else if (case_filter.has_patterns()) {
      absl::StrAppend(text, " that --filter and --exclude keep");
    } else {
      absl::StrAppend(text, " for this device");
    }
  };
  return InvalidArgument(absl::StrJoin(unmet, "; ", why),
                         !case_filter.has_patterns() ? "" : "; a larger --tier may have one");
}

}  // namespace

std::vector<Result> DescribeKept(const conformance::Batch& batch, const CaseFilter& case_filter) {
  std::vector<Result> described;
  for (const Case& c : batch) {
    Result result = conformance::Describe(c);
    if (case_filter.Keeps(result)) described.push_back(std::move(result));
  }
  return described;
}

absl::StatusOr<TierCases> ListTier(const DeviceInfo& device, Tier tier,
                                   const CaseFilter& case_filter, Shard shard) {
  TierCases cases;
  // The full tier takes minutes to list, and has every operator in every type.
  if (tier == Tier::kFull &&
      (case_filter.ops.empty() || (case_filter.dtypes.empty() && !case_filter.has_patterns()))) {
    TESSERA_ASSIGN_OR_RETURN(
        auto lazy,
        conformance::TierBatches::Create(
            device,
            {tier, {case_filter.ops.begin(), case_filter.ops.end()}, shard.index, shard.count}));
    cases.lazy_batches = lazy.size();
    cases.list_batch = [lazy = std::move(lazy), case_filter](size_t batch) {
      return DescribeKept(lazy.At(batch), case_filter);
    };
    return cases;
  }
  TESSERA_ASSIGN_OR_RETURN(cases.batches,
                           KeptBatches(device, tier, case_filter.ops, case_filter, shard));
  // Every tier has every operator.
  if (case_filter.dtypes.empty() && !case_filter.has_patterns()) return cases;
  // Shards take the requirements in turn, so that each is met once.
  const std::vector<Requirement> requirements = RequirementsByOperator(case_filter);
  std::vector<Requirement> lacking;
  for (size_t i = shard.index; i < requirements.size(); i += shard.count)
    lacking.push_back(requirements[i]);
  DropMet(cases.batches, lacking);
  if (shard.count > 1 && !lacking.empty()) {
    std::set<std::string> ops;
    for (const Requirement& requirement : lacking) ops.insert(requirement.op);
    TESSERA_ASSIGN_OR_RETURN(const Batches of_all_shards,
                             KeptBatches(device, tier, ops, case_filter));
    DropMet(of_all_shards, lacking);
  }

  std::vector<Requirement> unmet;
  for (const Requirement& requirement : lacking) {
    const auto wanted = [&](const Case& c) {
      const Result result = conformance::Describe(c);
      return requirement.IsMetBy(result) && case_filter.Keeps(result);
    };
    TESSERA_ASSIGN_OR_RETURN(const std::vector<conformance::Batch> extra,
                             conformance::ExtraBatches(device, requirement.op, wanted));
    for (const conformance::Batch& batch : extra)
      cases.batches.push_back(DescribeKept(batch, case_filter));
    if (!extra.empty()) {
      cases.added_for.push_back(requirement.Text());
    } else if (!case_filter.ops.empty() || !case_filter.has_patterns()) {
      unmet.push_back(requirement);
    }
  }
  if (!unmet.empty()) return Refusal(unmet, case_filter);
  return cases;
}

}  // namespace tessera
