#include "tools/conform_cases.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "conformance/check.h"
#include "conformance/suites/random_cases.h"
#include "conformance/suites/suites.h"
#include "core/status.h"
#include "tools/session.h"
#include "tools/shard.h"

namespace tessera {
namespace {

using conformance::Batch;
using conformance::Result;

// What --dtype and --filter leave.
struct Sieve {
  bool keeps_all() const { return dtypes.empty() && text.empty(); }

  std::vector<Result> Describe(const Batch& batch) const {
    std::vector<Result> described;
    for (const Case& c : batch) {
      if (!dtypes.empty() && std::ranges::count(dtypes, OperandType(c.problem)) == 0) continue;
      Result result = conformance::Describe(c);
      if (absl::StrContains(result.line, text)) described.push_back(std::move(result));
    }
    return described;
  }

  std::vector<DataType> dtypes;
  std::string text;
};

absl::Status AddTier(const ConformFlags& flags, const Sieve& sieve, Agenda& agenda) {
  conformance::Report& report = agenda.report;
  report.tier = flags.tier.empty() ? std::string(NameOf(conformance::Tier::kQuick)) : flags.tier;
  TESSERA_ASSIGN_OR_RETURN(const conformance::Tier tier, conformance::ParseTier(report.tier));
  TESSERA_ASSIGN_OR_RETURN(std::vector<Batch> batches,
                           conformance::BatchesOf(report.device, {.tier = tier,
                                                                  .ops = flags.ops,
                                                                  .shard = report.shard_index,
                                                                  .shards = report.shard_count}));
  for (Batch& batch : batches) {
    const size_t begin = report.results.size();
    // A line takes far less memory than its case.
    for (Result& result : sieve.Describe(std::exchange(batch, {})))
      report.results.push_back(std::move(result));
    if (report.results.size() > begin) agenda.runs.push_back({begin, report.results.size()});
  }
  if (report.results.empty())
    return InvalidArgument("--dtype, --filter and --shard leave no case of the ", report.tier,
                           " tier");
  agenda.has_goals = sieve.keeps_all();
  return absl::OkStatus();
}

absl::Status AddRandom(const ConformFlags& flags, const Sieve& sieve, Agenda& agenda) {
  conformance::Report& report = agenda.report;
  report.tier = "random";
  TESSERA_ASSIGN_OR_RETURN(auto cases,
                           conformance::RandomCases::Create(report.device, report.seed, flags.ops));
  agenda.random = [cases = std::move(cases), sieve, next = int64_t{report.shard_index},
                   step = report.shard_count]() mutable {
    return sieve.Describe(cases.At(std::exchange(next, next + step)));
  };
  return absl::OkStatus();
}

absl::Status AddSuites(const CommonFlags& common, const ConformFlags& flags, Agenda& agenda) {
  if (!common.variants.empty() || common.all_variants || !common.tuning.empty() ||
      common.cases.max_gflop.has_value()) {
    return InvalidArgument(
        "--variant, --all-variants, --tuning and --max-gflop need cases or --workloads; the suites "
        "choose their own, and --filter narrows them");
  }
  Sieve sieve = {.text = flags.filter};
  TESSERA_ASSIGN_OR_RETURN(sieve.dtypes, ParseDataTypes(common.cases.dtypes));
  TESSERA_ASSIGN_OR_RETURN(const Shard shard, ParseShard(flags.shard));
  agenda.report.shard_index = shard.index;
  agenda.report.shard_count = shard.count;
  return flags.random.empty() ? AddTier(flags, sieve, agenda) : AddRandom(flags, sieve, agenda);
}

absl::Status AddGiven(const Session& session, const CommonFlags& common, const ConformFlags& flags,
                      Agenda& agenda) {
  if (flags.names_suites())
    return InvalidArgument(
        "--op, --filter, --shard, --tier and --random are for the suites, not for cases");
  TESSERA_ASSIGN_OR_RETURN(CaseList list, ReadCases(common.cases));
  TESSERA_ASSIGN_OR_RETURN(list.cases, session.Expand(list.cases));
  std::vector<Case> cases;
  for (auto& [name, c] : list.cases) {
    // This applies the tuning file. And an illegal variant is bad input, which the harness would
    // count as a mismatch. It reports all other errors itself.
    const absl::StatusOr<Selection> selection = session.Select(c);
    if (selection.ok()) {
      c.variant = selection->variant;
    } else if (absl::IsInvalidArgument(selection.status()) && !common.all_variants) {
      return WithContext(name, selection.status());
    }
    Result& result = agenda.report.results.emplace_back(conformance::Describe(c));
    if (name != FormatProblem(c.problem)) result.name = name;
    cases.push_back(std::move(c));
  }
  agenda.runs = conformance::RunsOf(cases);
  agenda.leftovers.unsupported = std::move(list.unsupported);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Agenda> ListAgenda(const CommonFlags& common, const ConformFlags& flags,
                                  const std::function<absl::Status(const DeviceInfo&)>& on_device) {
  TESSERA_ASSIGN_OR_RETURN(const Session session, Session::Open(common));
  Agenda agenda = {.report = {.device = PlanningInfo(session.context()),
                              .seed = flags.seed.value_or(conformance::kDefaultSeed)}};
  TESSERA_RETURN_IF_ERROR(on_device(agenda.report.device));
  TESSERA_RETURN_IF_ERROR(common.cases.empty() ? AddSuites(common, flags, agenda)
                                               : AddGiven(session, common, flags, agenda));
  return agenda;
}

}  // namespace tessera
