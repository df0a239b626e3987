// `tessera report` merges reports, compares them, and drafts their known failures. It needs no
// device.

#include <algorithm>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "conformance/report/column.h"
#include "conformance/report/diff.h"
#include "conformance/report/diff_files.h"
#include "conformance/report/draft.h"
#include "conformance/report/json.h"
#include "conformance/report/write_report.h"
#include "core/status.h"
#include "tools/commands/commands.h"
#include "tools/commands/shared/check_reporting.h"
#include "tools/io/console.h"
#include "tools/io/files.h"
#include "tools/io/report_lock.h"

namespace tessera {
namespace {

using conformance::Change;
using conformance::Changes;
using conformance::Column;
using conformance::Report;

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

void PrintChanges(const conformance::ChangeList& list, size_t limit) {
  const std::string kind = list.is_regression ? absl::AsciiStrToUpper(list.heading) : list.heading;
  for (const Change& change : list.changes.first(std::min(list.changes.size(), limit))) {
    Print(absl::StrCat(kind, ": ", change.Title()));
    if (change.LineChanged()) Print("  was: " + change.before->line);
    Print(absl::StrCat("  old: ", list.describe(change.before),
                       "\n  new: ", list.describe(change.after)));
  }
  if (list.changes.size() > limit)
    Print(absl::StrCat(kind, ": ", list.changes.size() - limit, " more; --limit shows them"));
}

void PrintWhatIsLeftOut(const Column& column, absl::string_view gap_heading) {
  if (const std::string narrowing = column.Narrowing(); !narrowing.empty())
    Print("  narrowed by " + narrowing);
  for (const std::string& gap : column.gaps) Print(absl::StrCat("  ", gap_heading, ": ", gap));
}

void PrintComparison(const Changes& changes, size_t limit) {
  for (const auto& [side, column] :
       {std::pair("Old: ", changes.before), {"New: ", changes.after}}) {
    Print(side + (column == nullptr ? "no such device" : column->Heading()));
    if (column != nullptr) PrintWhatIsLeftOut(*column, "gap");
  }
  for (const std::string& note : changes.Notes()) Print(note);
  for (const conformance::ChangeList& list : changes.Lists()) PrintChanges(list, limit);
  if (changes.new_failures.size() > 1)
    PrintGroups(changes.groups, *changes.after, "new failure", "", "");
  Print(changes.Counts());
}

// The file takes the place of whatever list the runs were given.
absl::Status MarkKnownFailures(const std::string& path,
                               std::initializer_list<std::vector<Report>*> reports) {
  if (path.empty()) return absl::OkStatus();
  const absl::StatusOr<std::string> text = ReadText(path);
  TESSERA_RETURN_IF_ERROR(WithContext(path, text.status()));
  std::map<std::pair<std::string, std::string>, conformance::KnownFailures> by_device;
  for (std::vector<Report>* runs : reports) {
    for (Report& run : *runs) {
      const auto [known, is_new] =
          by_device.try_emplace({run.device.name, run.device.driver_version});
      if (is_new) {
        TESSERA_ASSIGN_OR_RETURN(known->second, ParseKnownFailures(path, *text, run.device));
      }
      known->second.Mark(run.results);
    }
  }
  return absl::OkStatus();
}

// An input is never sealed as one of these flags' files, so this protects the inputs too.
absl::Status CheckComparisonFiles(const ReportFlags& flags) {
  TESSERA_RETURN_IF_ERROR(CheckDistinctFrom("--html", flags.html, {flags.json}));
  TESSERA_RETURN_IF_ERROR(CheckMayOverwrite("--json", flags.json));
  return CheckMayOverwrite("--html", flags.html);
}

}  // namespace

absl::StatusOr<ExitStatus> RunReportMerge(const ReportFlags& flags) {
  if (flags.report.empty()) return InvalidArgument("--report needs a directory");
  ReportLock lock;  // Before the reading, as the folder may be one of the sources.
  TESSERA_RETURN_IF_ERROR(lock.Take({flags.report}));
  std::vector<Report> runs;
  for (const std::string& source : flags.sources) TESSERA_RETURN_IF_ERROR(AddRuns(source, runs));
  TESSERA_RETURN_IF_ERROR(MarkKnownFailures(flags.known_failures, {&runs}));
  TESSERA_ASSIGN_OR_RETURN(std::vector<Column> columns, conformance::JoinRuns(runs));
  const ProgressLine progress_line("Writing the report");
  conformance::ReportFolder folder = {flags.report, {flags.known_failures}};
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
  for (Column& column : columns) column.FindGroups();
  TESSERA_RETURN_IF_ERROR(conformance::WriteColumns(columns, folder));
  for (const Column& column : columns)
    PrintGroups(column.groups, column, "failure", " on " + column.label, flags.report);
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
  options.slowdown = flags.slowdown;
  options.allow_vanished = flags.allow_vanished;
  TESSERA_RETURN_IF_ERROR(CheckComparisonFiles(flags));
  std::vector<Report> old_runs;
  std::vector<Report> new_runs;
  TESSERA_RETURN_IF_ERROR(AddRuns(flags.before, old_runs));
  TESSERA_RETURN_IF_ERROR(AddRuns(flags.after, new_runs));
  TESSERA_RETURN_IF_ERROR(MarkKnownFailures(flags.known_failures, {&old_runs, &new_runs}));
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Column> before, conformance::JoinRuns(old_runs));
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Column> after, conformance::JoinRuns(new_runs));
  const std::vector<Changes> devices = conformance::CompareColumns(before, after, options);
  for (const Changes& changes : devices) PrintComparison(changes, flags.limit);
  if (!flags.json.empty())
    TESSERA_RETURN_IF_ERROR(
        WriteOutput("--json", flags.json, conformance::ComparisonJson(devices)));
  if (!flags.html.empty())
    TESSERA_RETURN_IF_ERROR(
        WriteOutput("--html", flags.html, conformance::ComparisonPage(devices)));
  return std::ranges::any_of(devices, &Changes::regressed) ? ExitStatus::kMismatch
                                                           : ExitStatus::kSuccess;
}

absl::StatusOr<ExitStatus> RunReportKnownFailures(const ReportFlags& flags) {
  TESSERA_RETURN_IF_ERROR(CheckMayOverwrite("--output", flags.output));
  std::vector<Report> runs;
  for (const std::string& source : flags.sources) TESSERA_RETURN_IF_ERROR(AddRuns(source, runs));
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Column> columns, conformance::JoinRuns(runs));
  const conformance::Draft draft = conformance::DraftKnownFailures(columns);
  if (draft.left_out > 0)
    PrintWarnings({absl::StrCat(CountOf(draft.left_out, "failure is", "failures are"),
                                " left out, for having no case's line, or one that also passed")});
  if (draft.text.size() > kMaxTextMebibytes << 20)
    return InvalidArgument("the draft would be over ", kMaxTextMebibytes,
                           " MiB, which no command reads; write patterns for the largest groups");
  if (flags.output.empty()) {
    Print(absl::StripSuffix(draft.text, "\n"));
    return ExitStatus::kSuccess;
  }
  TESSERA_RETURN_IF_ERROR(WriteOutput("--output", flags.output, draft.text));
  Print(absl::StrCat(flags.output, " lists ", CountOf(draft.listed, "failure", "failures")));
  return ExitStatus::kSuccess;
}

}  // namespace tessera
