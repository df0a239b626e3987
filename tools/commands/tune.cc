#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "cl/ops/registry.h"
#include "cl/tuner/tuner.h"
#include "conformance/check/check.h"
#include "core/status.h"
#include "tools/commands/commands.h"
#include "tools/commands/shared/case_session.h"
#include "tools/commands/shared/model_session.h"
#include "tools/io/cases.h"
#include "tools/io/console.h"

namespace tessera {
namespace {

// A file that does not exist yet is an empty table.
absl::StatusOr<TuningTable> LoadOutput(const std::string& path) {
  absl::StatusOr<TuningTable> table = LoadTuning(path);
  if (absl::IsNotFound(table.status())) return TuningTable();
  return table;
}

absl::StatusOr<ExitStatus> Merge(const std::vector<std::string>& inputs, const std::string& path) {
  TESSERA_ASSIGN_OR_RETURN(TuningTable merged, LoadOutput(path));
  for (const std::string& input : inputs) {
    TESSERA_ASSIGN_OR_RETURN(const TuningTable table, LoadTuning(input));
    merged.Merge(table);
  }
  TESSERA_RETURN_IF_ERROR(merged.Save(path));
  Print(absl::StrCat(path, " holds ", CountOf(merged.entries().size(), "entry", "entries")));
  return ExitStatus::kSuccess;
}

Effort EffortOf(const TuneFlags& flags) {
  if (flags.effort.empty()) return flags.budget_seconds ? Effort::kExhaustive : Effort::kNormal;
  if (flags.effort == "quick") return Effort::kQuick;
  return flags.effort == "normal" ? Effort::kNormal : Effort::kExhaustive;
}

void PrintResult(const std::string& label, const TuneResult& result) {
  PrintWarnings(result.failures);
  for (const std::string& mismatch : result.mismatches) {
    Print(absl::StrCat(label, ": WRONG OUTPUT from ", mismatch));
  }
  const TuningEntry& entry = result.entry;
  const std::string verdict =
      result.improved ? absl::StrFormat("%.2fx faster", entry.heuristic_us / entry.median_us)
                      : "kept the heuristic's choice";
  Print(absl::StrFormat("%s: %s after %d candidates: %.2f us with %s", label, verdict, result.tried,
                        entry.median_us, FormatVariant(entry.variant)));
}

bool PassesCheck(const Context& context, const Case& c, const std::string& label) {
  const conformance::Result result = conformance::Check(context, c);
  if (result.outcome != conformance::Outcome::kFailed) return true;
  Print(absl::StrCat(label, ": WRONG OUTPUT from ", result.message));
  return false;
}

absl::StatusOr<ExitStatus> TuneCases(const Context& context, const std::vector<NamedCase>& cases,
                                     const std::string& path, const TuneFlags& flags) {
  TESSERA_ASSIGN_OR_RETURN(const TuningTable before, LoadOutput(path));
  if (cases.empty()) return InvalidArgument("nothing to tune");
  // Now, so that a wrong path does not cost a search.
  TESSERA_RETURN_IF_ERROR(TuningTable().Save(path));

  ProgressLine progress_line("Tuning");
  const absl::Time start = absl::Now();
  size_t remaining = cases.size();
  int improved = 0;
  size_t skipped = 0;
  bool mismatched = false;
  for (const NamedCase& c : cases) {
    const Problem& problem = c.value.problem;
    const std::string label = absl::StrCat(c.name, " (", NameOf(OperandType(problem)), ")");
    const std::string stage =
        absl::StrCat("Tuning ", cases.size() - remaining + 1, "/", cases.size());
    progress_line.Set(absl::StrCat(stage, ": ", label));
    TuneOptions options = {
        .effort = EffortOf(flags), .progress = [&](int done, int total) {
          progress_line.Set(absl::StrCat(stage, ", variant ", done, "/", total, ": ", label));
        }};
    if (flags.budget_seconds.has_value()) {
      const double left = *flags.budget_seconds - absl::ToDoubleSeconds(absl::Now() - start);
      options.budget_seconds = std::max(left, 0.0) / static_cast<double>(remaining);
    }
    --remaining;
    TESSERA_ASSIGN_OR_RETURN(const Implementation implementation, FindImplementation(problem.op()));
    const bool users = implementation.name != kBuiltInName;
    absl::StatusOr<TuneResult> tuned = Tune(context, problem, implementation, options);
    if (users && absl::IsUnimplemented(tuned.status())) {
      Print(absl::StrCat(label, ": skipped: ", tuned.status().message()));
      ++skipped;
      continue;
    }
    TESSERA_ASSIGN_OR_RETURN(const TuneResult result, std::move(tuned));
    // The search trusts the simplest variant, which no suite has checked if it is a user's.
    if (users && !PassesCheck(context, {problem, result.entry.variant}, label)) {
      mismatched = true;
      continue;
    }

    // The heuristic's choice is stored only to replace an entry that no longer wins.
    if (result.improved || before.Find(context.info(), problem, &implementation) != nullptr ||
        before.FindStale(context.info(), problem, &implementation) != nullptr) {
      TuningTable update;
      update.Set(result.entry);
      TESSERA_RETURN_IF_ERROR(update.Save(path));
    }
    PrintResult(label, result);
    improved += result.improved ? 1 : 0;
    mismatched |= !result.mismatches.empty();
  }
  if (skipped == cases.size()) return InvalidArgument("nothing was tuned");
  Print(absl::StrCat(improved, " of ", cases.size(), " cases improved; use --tuning ", path));
  return mismatched ? ExitStatus::kMismatch : ExitStatus::kSuccess;
}

}  // namespace

absl::StatusOr<ExitStatus> RunTune(CommonFlags common, const TuneFlags& flags) {
  // The file need not exist yet, and has no bearing on what is tuned.
  std::string path = std::exchange(common.tuning, "");
  if (path.empty()) path = "tessera.tuning";
  if (!flags.merge.empty()) {
    if (!common.cases.empty() || !common.model.path.empty())
      return InvalidArgument("--merge takes no cases and no model");
    return Merge(flags.merge, path);
  }
  if (!common.model.path.empty()) {
    TESSERA_ASSIGN_OR_RETURN(const ModelSession session, ModelSession::Open(common));
    TESSERA_ASSIGN_OR_RETURN(const std::vector<NamedCase> steps, session.StepsOf(common.model));
    return TuneCases(session.context(), steps, path, flags);
  }
  TESSERA_ASSIGN_OR_RETURN(const CaseSession session, CaseSession::Open(common));
  PrintUnsupported(session.unsupported());
  return TuneCases(session.context(), session.cases(), path, flags);
}

}  // namespace tessera
