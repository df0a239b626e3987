// `tessera report` merges reports and compares them. It needs no device.

#include <algorithm>
#include <filesystem>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "conformance/report/column.h"
#include "conformance/report/diff.h"
#include "conformance/report/json.h"
#include "conformance/report/write_report.h"
#include "core/status.h"
#include "tools/commands/commands.h"
#include "tools/commands/shared/check_reporting.h"
#include "tools/io/console.h"
#include "tools/io/report_lock.h"

namespace tessera {
namespace {

using conformance::Change;
using conformance::Changes;
using conformance::Column;
using conformance::Outcome;
using conformance::Report;
using conformance::Result;

// `source` is PATH or NAME=PATH.
absl::Status AddRuns(const std::string& source, std::vector<Report>& runs) {
  const ProgressLine progress_line("Reading " + source);
  const size_t equals = source.find('=');
  std::error_code error;
  const bool named = equals != std::string::npos && !std::filesystem::exists(source, error);
  TESSERA_ASSIGN_OR_RETURN(std::vector<Report> read,
                           conformance::ReadRuns(named ? source.substr(equals + 1) : source));
  for (Report& run : read) {
    if (named) run.label = source.substr(0, equals);
    runs.push_back(std::move(run));
  }
  return absl::OkStatus();
}

bool HasChecked(const Column& column) { return column.summary.passed + column.summary.failed > 0; }

std::string Title(const Result& result) {
  return absl::StrCat(result.name, result.name.empty() || result.line.empty() ? "" : ": ",
                      result.line);
}

std::string OutcomeText(const Result* result) {
  if (result == nullptr) return "absent";
  if (result->outcome == Outcome::kPassed) {
    return absl::StrFormat(
        "passed, with the worst element at %.1f%% of its bound and the RMS at %.1f%%",
        100 * result->element_share, 100 * result->rms_share);
  }
  return absl::StrCat(NameOf(result->outcome), ": ",
                      result->message.substr(0, result->message.find('\n')));
}

void PrintChanges(absl::string_view kind, std::span<const Change> changes, size_t limit) {
  for (const auto& [before, after] : changes.first(std::min(changes.size(), limit))) {
    Print(absl::StrCat(kind, ": ", Title(after != nullptr ? *after : *before)));
    if (before != nullptr && after != nullptr && before->line != after->line)
      Print("  was: " + before->line);
    Print(absl::StrCat("  old: ", OutcomeText(before), "\n  new: ", OutcomeText(after)));
  }
  if (changes.size() > limit)
    Print(absl::StrCat(kind, ": ", changes.size() - limit, " more; --limit shows them"));
}

void PrintWhatIsLeftOut(const Column& column, absl::string_view gap_heading) {
  if (const std::string narrowing = column.Narrowing(); !narrowing.empty())
    Print("  narrowed by " + narrowing);
  for (const std::string& gap : column.gaps) Print(absl::StrCat("  ", gap_heading, ": ", gap));
}

// Returns whether there is a regression.
bool PrintComparison(const Changes& changes, const ReportFlags& flags) {
  for (const auto& [side, column] :
       {std::pair("Old: ", changes.before), {"New: ", changes.after}}) {
    Print(side + (column == nullptr ? "no such device" : column->label));
    if (column != nullptr) PrintWhatIsLeftOut(*column, "gap");
  }
  if (!changes.same_data) Print("The seeds differ, so errors are not compared.");
  PrintChanges("NEW FAILURE", changes.new_failures, flags.limit);
  PrintChanges("ERROR GREW", changes.grown_errors, flags.limit);
  PrintChanges(flags.allow_vanished ? "vanished" : "VANISHED", changes.vanished, flags.limit);
  PrintChanges("new known failure", changes.new_known_failures, flags.limit);
  PrintChanges("fixed", changes.fixed, flags.limit);
  Print(absl::StrCat(changes.new_failures.size(), " newly failed, ", changes.grown_errors.size(),
                     " grew, ", changes.vanished.size(), " vanished, ", changes.fixed.size(),
                     " fixed, ", changes.still_failing, " still failing, ", changes.new_passes,
                     " added"));
  return !changes.new_failures.empty() || !changes.grown_errors.empty() ||
         (!changes.vanished.empty() && !flags.allow_vanished);
}

}  // namespace

absl::StatusOr<ExitStatus> RunReportMerge(const ReportFlags& flags) {
  if (flags.report.empty()) return InvalidArgument("--report needs a directory");
  ReportLock lock;  // Before the reading, as the folder may be one of the sources.
  TESSERA_RETURN_IF_ERROR(lock.Take({flags.report}));
  std::vector<Report> runs;
  for (const std::string& source : flags.sources) TESSERA_RETURN_IF_ERROR(AddRuns(source, runs));
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Column> columns, conformance::JoinRuns(runs));
  const ProgressLine progress_line("Writing the report");
  conformance::ReportFolder folder = {flags.report};
  for (const Report& run : runs) folder.inputs.push_back(run.path);
  if (KeepsEarlierReport(folder, std::ranges::any_of(columns, HasChecked)))
    return ExitStatus::kMismatch;
  TESSERA_ASSIGN_OR_RETURN(const std::vector<int64_t> absent,
                           conformance::CopySavedFiles(runs, folder));
  for (size_t i = 0; i < runs.size(); ++i) {
    if (absent[i] > 0)
      PrintWarnings({absl::StrCat(runs[i].path,
                                  ": failures whose saved files are not beside it: ", absent[i])});
  }
  TESSERA_RETURN_IF_ERROR(conformance::WriteColumns(columns, folder));
  Print(absl::StrCat("Report: ", flags.report, "/index.html"));
  for (const Column& column : columns) {
    Print(absl::StrCat(column.label, ": ", column.Counts()));
    PrintWhatIsLeftOut(column, "FAILED");
  }
  return std::ranges::all_of(columns, &Column::success) ? ExitStatus::kSuccess
                                                        : ExitStatus::kMismatch;
}

absl::StatusOr<ExitStatus> RunReportCompare(const ReportFlags& flags) {
  conformance::CompareOptions options;
  options.growth = flags.growth.value_or(options.growth);
  options.floor = flags.floor.value_or(options.floor);
  std::vector<Report> old_runs;
  std::vector<Report> new_runs;
  TESSERA_RETURN_IF_ERROR(AddRuns(flags.before, old_runs));
  TESSERA_RETURN_IF_ERROR(AddRuns(flags.after, new_runs));
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Column> before, conformance::JoinRuns(old_runs));
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Column> after, conformance::JoinRuns(new_runs));
  bool regressed = false;
  for (const Changes& changes : conformance::CompareColumns(before, after, options)) {
    if (PrintComparison(changes, flags)) regressed = true;
  }
  return regressed ? ExitStatus::kMismatch : ExitStatus::kSuccess;
}

}  // namespace tessera
