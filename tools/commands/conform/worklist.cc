#include "tools/commands/conform/worklist.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <memory>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "cl/ops/registry.h"
#include "conformance/check/check.h"
#include "conformance/generate/random_cases.h"
#include "conformance/generate/tiers.h"
#include "core/status.h"
#include "core/threads.h"
#include "tools/commands/conform/tier_cases.h"
#include "tools/commands/shared/case_session.h"
#include "tools/commands/shared/check_reporting.h"
#include "tools/io/console.h"

namespace tessera {
namespace {

using conformance::CaseFilter;
using conformance::Requirement;
using conformance::Result;

constexpr size_t kMostNamed = 10;
constexpr int kDrawsAtOnce = 100;

void AddBatch(std::vector<Result> batch, Worklist& worklist) {
  std::vector<Result>& results = worklist.report.results;
  worklist.batches.push_back({results.size(), results.size() + batch.size()});
  std::ranges::move(batch, std::back_inserter(results));
}

absl::Status AddTier(const ConformFlags& flags, const CaseFilter& case_filter, Worklist& worklist) {
  conformance::Report& report = worklist.report;
  report.tier = flags.tier;
  TESSERA_ASSIGN_OR_RETURN(const conformance::Tier tier, conformance::ParseTier(report.tier));
  TESSERA_ASSIGN_OR_RETURN(TierCases cases,
                           ListTier(report.device, tier, case_filter, flags.shard));
  for (std::vector<Result>& batch : cases.batches) AddBatch(std::move(batch), worklist);
  worklist.lazy_batches = cases.lazy_batches;
  worklist.list_batch = std::move(cases.list_batch);
  if (report.results.empty() && worklist.lazy_batches == 0)
    return InvalidArgument("--dtype, --filter, --exclude and --shard leave no case of the ",
                           report.tier, " tier");
  if (const size_t count = cases.added_for.size(); count > 0) {
    PrintError(absl::StrCat("note: cases were added for what the ", report.tier, " tier lacks: ",
                            count <= kMostNamed
                                ? absl::StrJoin(cases.added_for, ", ")
                                : absl::StrCat(count, " pairs of an operator and a type")));
  }
  worklist.has_goals = case_filter.dtypes.empty() && !case_filter.has_patterns();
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

// With no cases yet. Whatever may be refused comes before their slow listing.
absl::StatusOr<Worklist> EmptyWorklist(const Context& context, const CommonFlags& common,
                                       const ConformFlags& flags) {
  Worklist worklist = {.report = {.device = PlanningInfo(context),
                                  .seed = flags.seed.value_or(conformance::kDefaultSeed),
                                  .repro_flags = ReproFlags(common, flags),
                                  .shard_index = flags.shard.index,
                                  .shard_count = flags.shard.count}};
  TESSERA_ASSIGN_OR_RETURN(worklist.known,
                           ReadKnownFailures(flags.known_failures, worklist.report.device));
  return worklist;
}

absl::StatusOr<Worklist> ListSuites(const CommonFlags& common, const ConformFlags& flags) {
  TESSERA_ASSIGN_OR_RETURN(const Context context, OpenContext(common));
  TESSERA_ASSIGN_OR_RETURN(Worklist worklist, EmptyWorklist(context, common, flags));
  const CaseFilter case_filter = CaseFilterOf(common);
  worklist.report.selection = case_filter.Words();
  const auto add = flags.random_seconds ? AddRandom : AddTier;
  TESSERA_RETURN_IF_ERROR(add(flags, case_filter, worklist));
  return worklist;
}

// The names of the sources, by which a merge tells the shards of one sweep from another's.
std::vector<std::string> SelectionOfGiven(const CommonFlags& common) {
  std::vector<std::string> words = CaseFilterOf(common).Words();
  for (const auto& [flag, paths] :
       {std::pair("--cases", common.cases.files), {"--workloads", common.cases.workloads}}) {
    for (const std::string& path : paths)
      words.insert(words.end(), {flag, std::filesystem::path(path).filename()});
  }
  words.insert(words.end(), common.cases.words.begin(), common.cases.words.end());
  return words;
}

// The shard's batches, as indices of the cases.
std::vector<std::vector<size_t>> BatchesOfShard(const CaseSession& session, Shard shard) {
  const std::vector<NamedCase>& cases = session.cases();
  const std::vector<std::vector<size_t>> all = conformance::GroupByProgram(
      cases.size(), [&](size_t i) -> const Case& { return cases[i].value; },
      PlanningInfo(session.context()));
  std::vector<std::vector<size_t>> own;
  size_t position = 0;
  for (size_t batch = 0; batch < all.size(); ++batch) {
    std::vector<size_t> kept;
    for (const size_t i : all[batch]) {
      // Batches are cut only if there are too few to go round.
      const size_t owner = std::ssize(all) >= shard.count ? batch % shard.count
                                                          : position++ * shard.count / cases.size();
      if (std::cmp_equal(owner, shard.index)) kept.push_back(i);
    }
    if (!kept.empty()) own.push_back(std::move(kept));
  }
  return own;
}

// With the variant that will run. This applies the tuning file. And an illegal variant is bad
// input, which the harness would count as a mismatch. It reports all other errors itself.
absl::StatusOr<Result> DescribeGiven(const CaseSession& session, const CaseFlags& flags,
                                     const NamedCase& given) {
  Case c = given.value;
  if (!flags.list && !(given.swept && c.variant)) {
    const absl::StatusOr<Selection> selection = session.Select(c);
    if (selection.ok()) {
      c.variant = selection->variant;
    } else if (absl::IsInvalidArgument(selection.status()) && !flags.all_variants) {
      return WithContext(given.name, selection.status());
    }
  }
  Result result = conformance::Describe(c);
  if (given.name != FormatProblem(c.problem)) result.name = given.name;
  return result;
}

absl::StatusOr<Worklist> ListGiven(const CommonFlags& common, const ConformFlags& flags) {
  TESSERA_ASSIGN_OR_RETURN(const CaseSession session, CaseSession::Open(common));
  TESSERA_ASSIGN_OR_RETURN(Worklist worklist, EmptyWorklist(session.context(), common, flags));
  if (flags.shard.count > 1) worklist.report.selection = SelectionOfGiven(common);
  const std::vector<std::vector<size_t>> batches = BatchesOfShard(session, flags.shard);
  const auto describe = [&](size_t batch) -> absl::StatusOr<std::vector<Result>> {
    std::vector<Result> results;
    for (const size_t i : batches[batch]) {
      TESSERA_ASSIGN_OR_RETURN(results.emplace_back(),
                               DescribeGiven(session, common.cases, session.cases()[i]));
    }
    return results;
  };
  for (absl::StatusOr<std::vector<Result>>& batch : ParallelMap(batches.size(), describe)) {
    TESSERA_RETURN_IF_ERROR(batch.status());
    AddBatch(*std::move(batch), worklist);
  }
  // These are no cases, and so no skips: a skip stands for a capability that the device lacks.
  for (const UnsupportedRow& row : session.unsupported())
    worklist.report.omitted.push_back(row.Text());
  if (!session.unsupported().empty()) return worklist;
  for (const std::string& dtype : CaseFilterOf(common).dtypes) {
    const auto meets = [&](const NamedCase& c) {
      return Requirement{"", dtype}.IsMetBy(conformance::Describe(c.value));
    };
    if (std::ranges::none_of(session.cases(), meets))
      return InvalidArgument("no case is of --dtype ", dtype,
                             ", which applies only to tables and to cases that have no dtype=");
  }
  return worklist;
}

absl::StatusOr<Worklist> DrawGiven(const CommonFlags& common, const ConformFlags& flags) {
  TESSERA_ASSIGN_OR_RETURN(CaseSession opened, CaseSession::OpenToDraw(common));
  TESSERA_ASSIGN_OR_RETURN(Worklist worklist, EmptyWorklist(opened.context(), common, flags));
  worklist.report.tier = "random";
  worklist.report.selection = SelectionOfGiven(common);
  const uint64_t seed = conformance::Random(worklist.report.seed).Next() + flags.shard.index;
  worklist.random = [session = std::make_shared<CaseSession>(std::move(opened)),
                     cases = common.cases, random = conformance::Random(seed),
                     seen = std::set<std::string>()]() mutable {
    std::vector<Result> batch;
    for (int tries = 0; tries < kDrawsAtOnce && batch.empty(); ++tries) {
      const absl::StatusOr<std::vector<NamedCase>> drawn = session->Draw(random);
      if (!drawn.ok() && seen.emplace(drawn.status().message()).second)
        PrintWarnings({std::string(drawn.status().message())});
      for (const NamedCase& c : drawn.value_or(std::vector<NamedCase>())) {
        if (seen.insert(FormatCase(c.value)).second)
          batch.push_back(
              DescribeGiven(*session, cases, c).value_or(conformance::Describe(c.value)));
      }
    }
    // A small sweep runs out before the time does.
    if (batch.empty()) absl::SleepFor(absl::Milliseconds(50));
    return batch;
  };
  return worklist;
}

}  // namespace

absl::StatusOr<Worklist> MakeWorklist(CommonFlags common, const ConformFlags& flags) {
  const ProgressLine progress_line("Listing the cases");
  if (!flags.ops.empty()) common.cases.ops = flags.ops;
  if (common.cases.empty()) return ListSuites(common, flags);
  return flags.random_seconds ? DrawGiven(common, flags) : ListGiven(common, flags);
}

}  // namespace tessera
