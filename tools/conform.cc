#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "conformance/check.h"
#include "conformance/report.h"
#include "conformance/result.h"
#include "conformance/suites/suites.h"
#include "conformance/sweep.h"
#include "core/status.h"
#include "tools/cases.h"
#include "tools/commands.h"
#include "tools/conform_report.h"
#include "tools/console.h"
#include "tools/session.h"
#include "tools/shard.h"

namespace tessera {
namespace {

using conformance::Outcome;
using conformance::Result;

absl::StatusOr<CaseList> SuiteCases(const DeviceInfo& device, const CommonFlags& common,
                                    const ConformFlags& flags) {
  if (!common.variants.empty() || common.all_variants || !common.tuning.empty() ||
      common.cases.max_gflop.has_value()) {
    return InvalidArgument(
        "--variant, --all-variants, --tuning and --max-gflop need cases or --workloads; the suites "
        "choose their own, and --filter narrows them");
  }
  const auto tier = flags.full_tier ? conformance::Tier::kFull : conformance::Tier::kDefault;
  std::vector<Case> cases;
  if (flags.ops.empty()) {
    TESSERA_ASSIGN_OR_RETURN(cases, conformance::AllSuites(device, tier));
  }
  for (const Operator& op : KnownOperators()) {
    if (std::ranges::count(flags.ops, op.name()) > 0)
      TESSERA_RETURN_IF_ERROR(FindImplementation(op).status());
  }
  for (const std::string& op : flags.ops) {
    TESSERA_ASSIGN_OR_RETURN(const auto suite, conformance::SuiteOf(op, device, tier));
    cases.insert(cases.end(), suite.begin(), suite.end());
  }
  TESSERA_ASSIGN_OR_RETURN(const std::vector<DataType> dtypes, ParseDataTypes(common.cases.dtypes));
  std::erase_if(cases, [&](const Case& c) {
    return !dtypes.empty() && std::count(dtypes.begin(), dtypes.end(), OperandType(c.problem)) == 0;
  });
  TESSERA_ASSIGN_OR_RETURN(const Shard shard, ParseShard(flags.shard));
  cases = conformance::Shard(conformance::Filter(std::move(cases), flags.filter), shard.index,
                             shard.count);
  if (cases.empty()) return InvalidArgument("--dtype, --filter and --shard leave no case");

  CaseList list;
  for (Case& c : cases) list.cases.push_back({"", std::move(c)});
  return list;
}

absl::StatusOr<CaseList> GivenCases(const Session& session, const CommonFlags& common,
                                    const ConformFlags& flags) {
  if (!flags.ops.empty() || !flags.filter.empty() || flags.shard != ConformFlags().shard ||
      flags.full_tier) {
    return InvalidArgument("--op, --filter, --shard and --tier are for the suites, not for cases");
  }
  TESSERA_ASSIGN_OR_RETURN(CaseList list, ReadCases(common.cases));
  TESSERA_ASSIGN_OR_RETURN(list.cases, session.Expand(list.cases));
  for (auto& [name, c] : list.cases) {
    // This applies the tuning file. And an illegal variant is bad input, which the harness would
    // count as a mismatch. It reports all other errors itself.
    const absl::StatusOr<Selection> selection = session.Select(c);
    if (selection.ok()) {
      c.variant = selection->variant;
    } else if (absl::IsInvalidArgument(selection.status()) && !common.all_variants) {
      return WithContext(name, selection.status());
    }
    if (name == FormatProblem(c.problem)) name.clear();
  }
  return list;
}

void PrintUnlessPassed(const Result& result, uint64_t seed) {
  if (result.outcome == Outcome::kFailed) {
    Print(
        absl::StrCat("FAILED: ", result.message, "\n  ", conformance::ReproCommand(result, seed)));
  } else if (result.outcome == Outcome::kSkipped) {
    Print(absl::StrCat("skipped: ", result.line, ": ", result.message));
  }
}

std::vector<Result> SweepList(const Context& context, const CaseList& list, uint64_t seed,
                              int threads) {
  std::vector<Case> cases;
  cases.reserve(list.cases.size());
  for (const NamedCase& c : list.cases) cases.push_back(c.value);
  const auto progress = [&](const Result& result, int64_t done, int64_t total) {
    PrintUnlessPassed(result, seed);
    ShowProgress(absl::StrCat(done, "/", total, " ", result.line));
  };
  std::vector<Result> results =
      conformance::Sweep(context, cases, {.seed = seed, .threads = threads, .progress = progress});
  for (size_t i = 0; i < results.size(); ++i) results[i].name = list.cases[i].name;
  return results;
}

}  // namespace

absl::StatusOr<ExitStatus> RunConform(const CommonFlags& common, const ConformFlags& flags) {
  // Otherwise pocl compiles each kernel again for every work-group size.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", /*replace=*/0);
  TESSERA_ASSIGN_OR_RETURN(const Session session, Session::Open(common));
  conformance::Report report = {.device = PlanningInfo(session.context()),
                                .seed = flags.seed.value_or(conformance::kDefaultSeed)};
  TESSERA_ASSIGN_OR_RETURN(const CaseList list, common.cases.empty()
                                                    ? SuiteCases(report.device, common, flags)
                                                    : GivenCases(session, common, flags));
  TESSERA_RETURN_IF_ERROR(CreateReportDirectory(flags.report));

  Print(absl::StrCat("Checking ", list.cases.size(), " cases on ", report.device.name, ", target ",
                     NameOf(report.device.target)));
  report.results = SweepList(session.context(), list, report.seed, flags.threads);
  // These are no cases, and so no skips: a skip stands for a capability that the device lacks.
  PrintUnsupported(list);
  return Conclude(report, flags.report);
}

}  // namespace tessera
