#include "tools/commands/conform/worklist.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cl/ops/registry.h"
#include "conformance/check/check.h"
#include "conformance/generate/random_cases.h"
#include "conformance/generate/tiers.h"
#include "core/status.h"
#include "tools/commands/conform/tier_cases.h"
#include "tools/commands/shared/case_session.h"
#include "tools/commands/shared/check_reporting.h"
#include "tools/io/console.h"
#include "tools/io/files.h"

namespace tessera {
namespace {

using conformance::CaseFilter;
using conformance::KnownFailures;
using conformance::Requirement;
using conformance::Result;

constexpr size_t kMostNamed = 10;

CaseFilter CaseFilterOf(const CommonFlags& common, const ConformFlags& flags) {
  CaseFilter case_filter = {.ops = {flags.ops.begin(), flags.ops.end()},
                            .filter = common.cases.filter};
  for (const DataType dtype : common.dtypes) case_filter.dtypes.emplace(NameOf(dtype));
  return case_filter;
}

absl::Status AddTier(const ConformFlags& flags, const CaseFilter& case_filter, Worklist& worklist) {
  conformance::Report& report = worklist.report;
  report.tier = flags.tier;
  TESSERA_ASSIGN_OR_RETURN(const conformance::Tier tier, conformance::ParseTier(report.tier));
  TESSERA_ASSIGN_OR_RETURN(TierCases cases,
                           ListTier(report.device, tier, case_filter, flags.shard));
  for (std::vector<Result>& batch : cases.batches) {
    worklist.batches.push_back({report.results.size(), report.results.size() + batch.size()});
    std::ranges::move(std::exchange(batch, {}), std::back_inserter(report.results));
  }
  if (report.results.empty())
    return InvalidArgument("--dtype, --filter and --shard leave no case of the ", report.tier,
                           " tier");
  if (const size_t count = cases.added_for.size(); count > 0) {
    PrintError(absl::StrCat("note: cases were added for what the ", report.tier, " tier lacks: ",
                            count <= kMostNamed
                                ? absl::StrJoin(cases.added_for, ", ")
                                : absl::StrCat(count, " pairs of an operator and a type")));
  }
  worklist.has_goals = case_filter.dtypes.empty() && case_filter.filter.empty();
  return absl::OkStatus();
}

absl::Status AddRandom(const ConformFlags& flags, const CaseFilter& case_filter,
                       Worklist& worklist) {
  conformance::Report& report = worklist.report;
  report.tier = "random";
  TESSERA_ASSIGN_OR_RETURN(auto cases,
                           conformance::RandomCases::Create(report.device, report.seed, flags.ops));
  worklist.random = [cases = std::move(cases), case_filter, next = int64_t{report.shard_index},
                     step = report.shard_count]() mutable {
    return DescribeKept(cases.At(std::exchange(next, next + step)), case_filter);
  };
  return absl::OkStatus();
}

absl::StatusOr<KnownFailures> ReadKnownFailures(const std::string& path, const DeviceInfo& device) {
  TESSERA_ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  TESSERA_ASSIGN_OR_RETURN(KnownFailures known,
                           KnownFailures::Parse(text, device, KnownOperators()));
  if (known.empty())
    PrintError(absl::StrCat("note: ", path, " lists nothing for the device '", device.name,
                            "' with driver '", device.driver_version, "'"));
  return known;
}

// With no cases yet. Whatever may be refused comes before their slow listing.
absl::StatusOr<Worklist> EmptyWorklist(const Context& context, const CommonFlags& common,
                                       const ConformFlags& flags) {
  Worklist worklist = {.report = {.device = PlanningInfo(context),
                                  .seed = flags.seed.value_or(conformance::kDefaultSeed),
                                  .repro_flags = ReproFlags(common, flags),
                                  .shard_index = flags.shard.index,
                                  .shard_count = flags.shard.count}};
  if (flags.known_failures.empty()) return worklist;
  auto known = ReadKnownFailures(flags.known_failures, worklist.report.device);
  TESSERA_RETURN_IF_ERROR(WithContext(flags.known_failures, known.status()));
  worklist.known = *std::move(known);
  return worklist;
}

absl::StatusOr<Worklist> ListSuites(const CommonFlags& common, const ConformFlags& flags) {
  TESSERA_ASSIGN_OR_RETURN(const Context context, OpenContext(common));
  TESSERA_ASSIGN_OR_RETURN(Worklist worklist, EmptyWorklist(context, common, flags));
  const CaseFilter case_filter = CaseFilterOf(common, flags);
  worklist.report.selection = case_filter.Words();
  const auto add = flags.random_seconds ? AddRandom : AddTier;
  TESSERA_RETURN_IF_ERROR(add(flags, case_filter, worklist));
  return worklist;
}

absl::StatusOr<Worklist> ListGiven(const CommonFlags& common, const ConformFlags& flags) {
  TESSERA_ASSIGN_OR_RETURN(const CaseSession session, CaseSession::Open(common));
  TESSERA_ASSIGN_OR_RETURN(Worklist worklist, EmptyWorklist(session.context(), common, flags));
  std::vector<Case> cases;
  for (const auto& [name, given] : session.cases()) {
    Case& c = cases.emplace_back(given);
    // This applies the tuning file. And an illegal variant is bad input, which the harness would
    // count as a mismatch. It reports all other errors itself.
    const absl::StatusOr<Selection> selection = session.Select(c);
    if (selection.ok()) {
      c.variant = selection->variant;
    } else if (absl::IsInvalidArgument(selection.status()) && !common.cases.all_variants) {
      return WithContext(name, selection.status());
    }
    Result& result = worklist.report.results.emplace_back(conformance::Describe(c));
    if (name != FormatProblem(c.problem)) result.name = name;
  }
  worklist.batches = conformance::BatchRangesOf(cases);
  // These are no cases, and so no skips: a skip stands for a capability that the device lacks.
  for (const UnsupportedRow& row : session.unsupported())
    worklist.report.omitted.push_back(row.Text());
  if (!session.unsupported().empty()) return worklist;
  for (const Requirement& requirement : CaseFilterOf(common, flags).Requirements()) {
    const auto meets = [&](const Result& result) { return requirement.IsMetBy(result); };
    if (std::ranges::none_of(worklist.report.results, meets))
      return InvalidArgument("no case is of --dtype ", requirement.dtype,
                             ", which applies only to tables and to cases that have no dtype=");
  }
  return worklist;
}

}  // namespace

absl::StatusOr<Worklist> MakeWorklist(const CommonFlags& common, const ConformFlags& flags) {
  const ProgressLine progress_line("Listing the cases");
  return common.cases.empty() ? ListSuites(common, flags) : ListGiven(common, flags);
}

}  // namespace tessera
