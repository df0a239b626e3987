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

using conformance::Demand;
using conformance::Result;
using conformance::Scope;
using conformance::Tier;
using Batches = std::vector<std::vector<Result>>;

absl::StatusOr<Batches> KeptBatches(const DeviceInfo& device, Tier tier,
                                    const std::set<std::string>& ops, const Scope& scope,
                                    Shard shard = {}) {
  TESSERA_ASSIGN_OR_RETURN(
      std::vector<conformance::Batch> all,
      conformance::BatchesOf(device, {tier, {ops.begin(), ops.end()}, shard.index, shard.count}));
  Batches kept;
  for (conformance::Batch& batch : all) {
    // A line takes far less memory than its case.
    std::vector<Result> described = DescribeKept(std::exchange(batch, {}), scope);
    if (!described.empty()) kept.push_back(std::move(described));
  }
  return kept;
}

void DropMet(const Batches& batches, std::vector<Demand>& demands) {
  for (const std::vector<Result>& batch : batches) {
    for (const Result& result : batch)
      std::erase_if(demands, [&](const Demand& demand) { return demand.IsMetBy(result); });
  }
}

std::vector<std::string> TypesOf(const std::string& name) {
  const std::vector<Operator> ops = RegisteredOperators();
  return TypeNames(*std::ranges::find(ops, name, &Operator::name));
}

bool IsListedType(const Demand& demand) {
  return demand.dtype.empty() || std::ranges::count(TypesOf(demand.op), demand.dtype) > 0;
}

// With no operator named, a type stands for every operator that has it.
std::vector<Demand> DemandsByOperator(Scope scope) {
  if (!scope.ops.empty() || scope.dtypes.empty()) return scope.Demands();
  for (const Operator& op : RegisteredOperators()) scope.ops.insert(op.name());
  std::vector<Demand> demands = scope.Demands();
  std::erase_if(demands, [](const Demand& demand) { return !IsListedType(demand); });
  return demands;
}

absl::Status Refusal(const std::vector<Demand>& unmet, const Scope& scope) {
  const auto why = [&](std::string* text, const Demand& demand) {
    absl::StrAppend(text, "there is no case of ", demand.Text());
    if (!IsListedType(demand)) {
      absl::StrAppend(text, ", as its types are ", absl::StrJoin(TypesOf(demand.op), ","));
    } else if (!scope.filter.empty()) {
      absl::StrAppend(text, " whose line has ", Quote(scope.filter));
    } else {
      absl::StrAppend(text, " for this device");
    }
  };
  return InvalidArgument(absl::StrJoin(unmet, "; ", why),
                         scope.filter.empty() ? "" : "; a larger --tier may have one");
}

}  // namespace

std::vector<Result> DescribeKept(const conformance::Batch& batch, const Scope& scope) {
  std::vector<Result> described;
  for (const Case& c : batch) {
    Result result = conformance::Describe(c);
    if (scope.Keeps(result)) described.push_back(std::move(result));
  }
  return described;
}

absl::StatusOr<TierCases> ListTier(const DeviceInfo& device, Tier tier, const Scope& scope,
                                   Shard shard) {
  TierCases cases;
  TESSERA_ASSIGN_OR_RETURN(cases.batches, KeptBatches(device, tier, scope.ops, scope, shard));
  // Every tier has every operator.
  if (scope.dtypes.empty() && scope.filter.empty()) return cases;
  // Shards take the demands in turn, so that each is met once.
  const std::vector<Demand> demands = DemandsByOperator(scope);
  std::vector<Demand> lacking;
  for (size_t i = shard.index; i < demands.size(); i += shard.count) lacking.push_back(demands[i]);
  DropMet(cases.batches, lacking);
  if (shard.count > 1 && !lacking.empty()) {
    std::set<std::string> ops;
    for (const Demand& demand : lacking) ops.insert(demand.op);
    TESSERA_ASSIGN_OR_RETURN(const Batches of_all_shards, KeptBatches(device, tier, ops, scope));
    DropMet(of_all_shards, lacking);
  }

  std::vector<Demand> unmet;
  for (const Demand& demand : lacking) {
    const auto wanted = [&](const Case& c) {
      const Result result = conformance::Describe(c);
      return demand.IsMetBy(result) && scope.Keeps(result);
    };
    TESSERA_ASSIGN_OR_RETURN(const std::vector<conformance::Batch> extra,
                             conformance::ExtraBatches(device, demand.op, demand.dtype, wanted));
    for (const conformance::Batch& batch : extra)
      cases.batches.push_back(DescribeKept(batch, scope));
    if (!extra.empty()) {
      cases.added_for.push_back(demand.Text());
    } else if (!scope.ops.empty() || scope.filter.empty()) {
      unmet.push_back(demand);
    }
  }
  if (!unmet.empty()) return Refusal(unmet, scope);
  return cases;
}

}  // namespace tessera
