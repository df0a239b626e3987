#include "conformance/report/junit.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "conformance/report/markup.h"

namespace tessera::conformance {
namespace {

double Finite(double seconds) { return std::isfinite(seconds) ? seconds : 0; }

std::string Details(const Result& result, const Column& column) {
  std::string details = result.message;
  if (!result.line.empty()) {
    absl::StrAppend(&details, "\n", column.RunOf(result).Repro(result.line));
  }
  if (!result.shrunk_line.empty()) absl::StrAppend(&details, "\nShrunk to: ", result.shrunk_line);
  if (!result.saved_in.empty()) absl::StrAppend(&details, "\nSaved in: ", result.saved_in);
  return details;
}

// What a <testcase> holds.
std::string OutcomeElement(const Result& result, const Column& column) {
  const bool known = !result.known_failure.empty();
  if (result.outcome == Outcome::kSkipped)
    return absl::StrFormat("<skipped message=\"%s\" />", Escaped(result.message));
  if (result.outcome == Outcome::kFailed) {
    const std::string message = known ? "known failure: " + result.known_failure
                                      : result.message.substr(0, result.message.find('\n'));
    return absl::StrFormat("<%1$s message=\"%2$s\">%3$s</%1$s>", known ? "skipped" : "failure",
                           Escaped(message), Escaped(Details(result, column)));
  }
  if (!known) return "";
  return absl::StrFormat("<system-out>unexpected pass of a known failure: %s</system-out>",
                         Escaped(result.known_failure));
}

void AppendSuite(std::string& text, const Column& column, absl::string_view group,
                 const std::vector<const Result*>& results) {
  const std::string name = Escaped(absl::StrCat(column.label, ".", group));
  Summary summary;
  double seconds = 0;
  for (const Result* result : results) {
    summary.Add(*result);
    seconds += result->seconds;
  }
  absl::StrAppendFormat(
      &text,
      "<testsuite name=\"%s\" tests=\"%d\" failures=\"%d\" errors=\"0\" skipped=\"%d\" "
      "time=\"%.3f\">\n",
      name, results.size(), summary.failed - summary.known_failures,
      summary.skipped + summary.known_failures, Finite(seconds));
  for (const Result* result : results) {
    const char* colon = result->name.empty() || result->line.empty() ? "" : ": ";
    absl::StrAppendFormat(&text, "<testcase classname=\"%s\" name=\"%s\" time=\"%.3f\"", name,
                          Escaped(absl::StrCat(result->name, colon, result->line)),
                          Finite(result->seconds));
    const std::string outcome = OutcomeElement(*result, column);
    text += outcome.empty() ? " />\n" : absl::StrCat(">\n", outcome, "\n</testcase>\n");
  }
  text += "</testsuite>\n";
}

}  // namespace

std::string ReportJunit(std::span<const Column> columns) {
  std::string text = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"tessera\">\n";
  for (const Column& column : columns) {
    std::map<std::string, std::vector<const Result*>> groups;
    for (const Result* result : column.results)
      groups[result->op.empty() ? "outputs" : result->op].push_back(result);
    const Result gaps = {
        .name = "the run is complete",
        .message = column.gaps.empty() ? "nothing was checked" : absl::StrJoin(column.gaps, "; ")};
    if (!column.gaps.empty() ||
        (column.summary.passed + column.summary.failed == 0 && !column.IsEmptyShard()))
      groups["gaps"].push_back(&gaps);
    for (const auto& [group, results] : groups) AppendSuite(text, column, group, results);
  }
  text += "</testsuites>\n";
  return text;
}

}  // namespace tessera::conformance
