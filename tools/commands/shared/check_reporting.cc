#include "tools/commands/shared/check_reporting.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "conformance/check/model_check.h"
#include "conformance/report/column.h"
#include "conformance/report/skips.h"
#include "conformance/report/write_report.h"
#include "core/ops/known_operators.h"
#include "core/status.h"
#include "tools/commands/shared/interrupt.h"
#include "tools/commands/shared/user_files.h"
#include "tools/io/console.h"
#include "tools/io/files.h"

namespace tessera {

using conformance::Outcome;
using conformance::Result;

namespace {

// The report has the rest.
void PrintSome(const std::vector<std::string>& lines) {
  constexpr size_t kMost = 20;
  for (size_t i = 0; i < std::min(lines.size(), kMost); ++i) Print(lines[i]);
  if (lines.size() > kMost) Print(absl::StrCat("  and ", lines.size() - kMost, " more"));
}

void PrintSkips(const conformance::Column& column) {
  std::vector<std::string> lines;
  for (const auto& [reason, cases] : conformance::CountSkips(column.results))
    lines.push_back(absl::StrCat("skipped: ", CountOf(cases, "case", "cases"), ": ", reason));
  PrintSome(lines);
}

void PrintKnownFailures(const std::vector<Result>& results) {
  std::map<std::string, int64_t> failures;
  std::vector<std::string> passes;
  for (const Result& result : results) {
    if (result.known_failure.empty()) continue;
    if (result.outcome == Outcome::kFailed) ++failures[result.known_failure];
    if (result.outcome == Outcome::kPassed)
      passes.push_back(
          absl::StrCat("UNEXPECTED PASS: ", result.line, "\n  listed as: ", result.known_failure));
  }
  for (const auto& [reason, count] : failures)
    Print(absl::StrCat("known: ", count, " failed: ", reason));
  PrintSome(passes);
}

// False if a goal is unreached that had to be reached.
bool PrintGoals(const conformance::Report& report) {
  if (report.goals.empty()) return true;
  std::vector<std::string> unreached;
  for (const conformance::Goal& goal : report.goals) {
    if (!goal.reached()) unreached.push_back(absl::StrCat("UNREACHED: ", goal.op, ": ", goal.what));
  }
  const bool required = report.tier == "full" && report.shard_count == 1 && report.unchecked == 0;
  if (required) PrintSome(unreached);
  Print(absl::StrCat("Reached ", report.goals.size() - unreached.size(), " of ",
                     report.goals.size(), " variants and options",
                     required && !unreached.empty() ? ", which fails the full tier" : ""));
  return !required || unreached.empty();
}

}  // namespace

std::vector<std::string> ReproFlags(const CommonFlags& common, const ConformFlags& flags) {
  std::vector<std::string> words;
  const auto add = [&](const char* flag, absl::string_view value) {
    if (!value.empty()) words.insert(words.end(), {flag, std::string(value)});
  };
  // The shell that runs the command may lack the variable.
  add("--device", common.device.empty() ? absl::NullSafeStringView(std::getenv("TESSERA_DEVICE"))
                                        : common.device);
  add("--target", common.target);
  if (flags.timeout_seconds != ConformFlags().timeout_seconds)
    add("--timeout", absl::FormatDuration(absl::Seconds(flags.timeout_seconds)));
  if (flags.twice) words.emplace_back("--twice");
  for (const std::string& word : UserFileFlags(common)) words.push_back(word);
  return words;
}

void PrintChecking(const std::string& what, const DeviceInfo& device) {
  Print(absl::StrCat("Checking ", what, " on ", device.name, ", target ", NameOf(device.target)));
}

conformance::ReportFolder ReportFolderOf(const CommonFlags& common, const ConformFlags& flags) {
  std::vector<std::string> inputs = {common.model.path, common.tuning, common.kernel,
                                     flags.known_failures};
  for (const auto& files : {common.cases.files, common.cases.workloads, PathsOfTensorFlags(common)})
    inputs.insert(inputs.end(), files.begin(), files.end());
  // Only listed cases meet an earlier sweep's failures again.
  const bool listed = common.model.path.empty() && !flags.graph_seconds && !flags.random_seconds;
  return {.path = flags.report, .inputs = std::move(inputs), .keeps_failures = !listed};
}

bool KeepsEarlierReport(const conformance::ReportFolder& folder, bool checked_any) {
  if (checked_any || !folder.HoldsReport()) return false;
  PrintError(absl::StrCat("the report in ", folder.path,
                          " is an earlier one, and is left as it is, as nothing was checked"));
  return true;
}

absl::StatusOr<conformance::KnownFailures> ParseKnownFailures(const std::string& path,
                                                              absl::string_view text,
                                                              const DeviceInfo& device) {
  auto known = conformance::KnownFailures::Parse(text, device, KnownOperators());
  TESSERA_RETURN_IF_ERROR(WithContext(path, known.status()));
  if (known->empty())
    PrintError(absl::StrCat("note: ", path, " lists nothing for the device '", device.name,
                            "' with driver '", device.driver_version, "'"));
  return known;
}

absl::StatusOr<conformance::KnownFailures> ReadKnownFailures(const std::string& path,
                                                             const DeviceInfo& device) {
  if (path.empty()) return conformance::KnownFailures();
  const absl::StatusOr<std::string> text = ReadText(path);
  TESSERA_RETURN_IF_ERROR(WithContext(path, text.status()));
  return ParseKnownFailures(path, *text, device);
}

std::string TriageText(const Result& failure, const conformance::Report& run,
                       const std::string& folder) {
  std::string text;
  if (!failure.shrunk_line.empty()) text += "\n  shrinks to: " + run.Repro(failure.shrunk_line);
  if (!failure.saved_in.empty() && !folder.empty())
    absl::StrAppend(&text, "\n  tensors and kernels: ", folder, "/", failure.saved_in);
  return text;
}

void PrintGroups(std::span<const conformance::FailureGroup> groups,
                 const conformance::Column& column, const std::string& noun,
                 const std::string& where, const std::string& folder) {
  constexpr size_t kLongestMessage = 300;
  size_t failures = 0;
  std::vector<std::string> texts;
  for (const conformance::FailureGroup& group : groups) {
    failures += group.failures.size();
    const Result& example = group.example();
    const conformance::Report& run = column.RunOf(example);
    texts.push_back(absl::StrCat(
        "Group ", texts.size() + 1, ": ", group.Text(), "\n  operators: ", group.Operators(),
        "\n  such as: ", run.Repro(example.line), "\n  ",
        example.message.substr(0, std::min(example.message.find('\n'), kLongestMessage)),
        TriageText(example, run, folder)));
  }
  if (groups.empty()) return;
  Print(absl::StrCat(CountOf(failures, noun, noun + "s"), where, ", in ",
                     CountOf(groups.size(), "group", "groups"), ":"));
  PrintSome(texts);
}

absl::StatusOr<ExitStatus> WriteReportAndSummary(const conformance::Report& report,
                                                 conformance::ReportFolder folder,
                                                 std::vector<conformance::FailureGroup> groups) {
  folder.keeps_failures |= Interrupted();
  auto column = conformance::Column::Of(report);
  column.groups = std::move(groups);
  if (column.groups.empty()) column.FindGroups();
  PrintGroups(column.groups, column, "failure", "", folder.path);
  PrintSkips(column);
  const bool covered = PrintGoals(report);
  PrintKnownFailures(report.results);
  const conformance::Summary& summary = column.summary;
  const bool checked_any = summary.passed + summary.failed > 0 || column.IsEmptyShard();
  absl::Status written;
  if (!folder.path.empty() && !KeepsEarlierReport(folder, checked_any)) {
    const ProgressLine progress_line("Writing the report");
    written = conformance::WriteColumns({&column, 1}, folder);
    if (written.ok()) Print(absl::StrCat("Report: ", folder.path, "/index.html"));
  }
  for (const std::string& unmet : column.unmet) Print("NOT CHECKED: " + unmet);
  if (!checked_any) PrintError("nothing was checked, which is an error");
  if (report.unchecked > 0)
    Print(absl::StrCat("UNFINISHED: ", CountOf(report.unchecked, "case was", "cases were"),
                       " not checked"));
  if (summary.known_failures > 0 || summary.unexpected_passes > 0) {
    Print(absl::StrCat(summary.known_failures, " of the failures are known; ",
                       summary.unexpected_passes, " of the passes are unexpected"));
  }
  Print(summary.Line());
  TESSERA_RETURN_IF_ERROR(written);
  if (summary.failed > summary.known_failures || !covered) return ExitStatus::kMismatch;
  return checked_any && column.unmet.empty() ? ExitStatus::kSuccess : ExitStatus::kBadInput;
}

absl::StatusOr<std::vector<Result>> CheckModelAndPrint(const ModelSession& session,
                                                       graph::Model& model,
                                                       const HostTensors& inputs, uint64_t seed,
                                                       const std::vector<std::string>& repro_flags,
                                                       bool strict) {
  ProgressLine progress_line = session.ShowProgress("Checking the model against the reference");
  int steps = 0;
  const auto progress = [&](const Result& result) {
    progress_line.Set(
        absl::StrCat("Checking the model: ", ++steps, " steps done, up to ", result.name));
  };
  TESSERA_ASSIGN_OR_RETURN(
      std::vector<Result> results,
      conformance::CheckModel(
          model, inputs,
          {.seed = seed,
           .strict = strict,
           .progress = progress,
           .before_segment = std::bind_front(&ModelSession::PrintWarningsOf, &session)}));
  for (const Result& result : results) {
    if (result.outcome == Outcome::kPassed) continue;
    Print(absl::StrCat(result.outcome == Outcome::kFailed ? "FAILED: " : "skipped: ", result.name,
                       ": ", result.message));
    if (!result.line.empty()) Print("  " + conformance::ReproCommand(result, seed, repro_flags));
  }
  if (const std::string blame = conformance::Blame(results); !blame.empty()) Print(blame);
  return results;
}

}  // namespace tessera
