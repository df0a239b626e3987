#include "tools/conform_cases.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cl/ops/registry.h"
#include "conformance/check.h"
#include "conformance/suites/random_cases.h"
#include "conformance/suites/suites.h"
#include "core/status.h"
#include "tools/conform_report.h"
#include "tools/console.h"
#include "tools/files.h"
#include "tools/session.h"

namespace tessera {
namespace {

using conformance::Batch;
using conformance::KnownFailures;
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

// Sorted, so that shards belong together however their lists were typed.
std::vector<std::string> SelectionOf(const CommonFlags& common, const ConformFlags& flags) {
  const std::set<std::string> ops(flags.ops.begin(), flags.ops.end());
  std::set<std::string> dtypes;
  for (const DataType dtype : common.dtypes) dtypes.emplace(NameOf(dtype));
  std::vector<std::string> words;
  if (!ops.empty()) words.insert(words.end(), {"--op", absl::StrJoin(ops, ",")});
  if (!dtypes.empty()) words.insert(words.end(), {"--dtype", absl::StrJoin(dtypes, ",")});
  if (!common.filter.empty()) words.insert(words.end(), {"--filter", common.filter});
  return words;
}

absl::Status AddTier(const ConformFlags& flags, const Sieve& sieve, Agenda& agenda) {
  conformance::Report& report = agenda.report;
  report.tier = flags.tier;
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
absl::StatusOr<Agenda> EmptyAgenda(const Context& context, const CommonFlags& common,
                                   const ConformFlags& flags) {
  Agenda agenda = {.report = {.device = PlanningInfo(context),
                              .seed = flags.seed.value_or(conformance::kDefaultSeed),
                              .repro_flags = ReproFlags(common, flags),
                              .shard_index = flags.shard.index,
                              .shard_count = flags.shard.count}};
  if (flags.known_failures.empty()) return agenda;
  auto known = ReadKnownFailures(flags.known_failures, agenda.report.device);
  TESSERA_RETURN_IF_ERROR(WithContext(flags.known_failures, known.status()));
  agenda.known = *std::move(known);
  return agenda;
}

absl::StatusOr<Agenda> ListSuites(const CommonFlags& common, const ConformFlags& flags) {
  TESSERA_ASSIGN_OR_RETURN(const Context context, OpenContext(common));
  TESSERA_ASSIGN_OR_RETURN(Agenda agenda, EmptyAgenda(context, common, flags));
  agenda.report.selection = SelectionOf(common, flags);
  const auto add = flags.random_seconds ? AddRandom : AddTier;
  TESSERA_RETURN_IF_ERROR(add(flags, {common.dtypes, common.filter}, agenda));
  return agenda;
}

absl::StatusOr<Agenda> ListGiven(const CommonFlags& common, const ConformFlags& flags) {
  TESSERA_ASSIGN_OR_RETURN(const Session session, Session::Open(common));
  TESSERA_ASSIGN_OR_RETURN(Agenda agenda, EmptyAgenda(session.context(), common, flags));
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
    Result& result = agenda.report.results.emplace_back(conformance::Describe(c));
    if (name != FormatProblem(c.problem)) result.name = name;
  }
  agenda.runs = conformance::RunsOf(cases);
  agenda.unsupported = session.unsupported();
  return agenda;
}

}  // namespace

absl::StatusOr<Agenda> ListAgenda(const CommonFlags& common, const ConformFlags& flags) {
  const Activity activity("Listing the cases");
  return common.cases.empty() ? ListSuites(common, flags) : ListGiven(common, flags);
}

}  // namespace tessera
