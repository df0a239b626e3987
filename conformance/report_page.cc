#include "conformance/report_page.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "third_party/versions.h"

namespace tessera::conformance {
namespace {

// These keep the page quick however many cases there are. report.json has them all.
constexpr size_t kMostFailures = 100;
constexpr size_t kMostClosest = 10;

constexpr char kHead[] = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tessera conformance</title><link rel="icon" href="data:,">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2128; background: #fff;
       max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin: 2rem 0 .4rem; }
p, figure { margin: .4rem 0; }
code { font-size: 13px; overflow-wrap: anywhere; }
pre { background: #f3f4f6; padding: .6rem; font-size: 13px; white-space: pre-wrap;
      overflow-wrap: anywhere; max-height: 14rem; overflow-y: auto; margin: .4rem 0; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; }
th, td { border: 1px solid #d5d9de; padding: .25rem .6rem; text-align: left; vertical-align: top; }
th { background: #f3f4f6; font-weight: 600; white-space: nowrap; }
small, figcaption, .note { color: #505963; font-size: 13px; }
.verdict { font-size: 1.25rem; font-weight: 600; padding: .6rem 1rem; margin: 1rem 0; }
.passed { background: #dff3e3; } .failed { background: #fbdcda; } .skipped { background: #fbf1cf; }
.failure { display: flex; flex-wrap: wrap; gap: 1rem; border-top: 1px solid #d5d9de;
           padding: .8rem 0; }
.failure > div { flex: 1 1 24rem; min-width: 0; }
figure { width: 16rem; }
svg { width: 16rem; height: 16rem; background: #eceef1; outline: 1px solid #d5d9de; }
</style></head><body>
<h1>Tessera conformance</h1>
)";

std::string Escape(absl::string_view text) {
  return absl::StrReplaceAll(
      text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string Percent(double share) {
  return std::isfinite(share) ? absl::StrFormat("%.1f%%", 100 * share) : "unbounded";
}

double WorstShare(const Result& result) { return std::max(result.element_share, result.rms_share); }

// The arguments of these three are HTML.
std::string Row(absl::string_view tag, const std::vector<std::string>& cells) {
  std::string row = "<tr>";
  for (const std::string& cell : cells) absl::StrAppend(&row, "<", tag, ">", cell, "</", tag, ">");
  return row + "</tr>\n";
}

std::string Table(absl::string_view rows) {
  return absl::StrCat("<div class=\"scroll\"><table>\n", rows, "</table></div>\n");
}

std::string Section(absl::string_view title, absl::string_view note, absl::string_view body) {
  return absl::StrCat("<h2>", title, "</h2>\n<p class=\"note\">", note, "</p>\n", body);
}

std::string Overview(const Report& report) {
  const Summary summary = Summary::Of(report.results);
  const DeviceInfo& device = report.device;
  const std::string dependencies =
      absl::StrJoin(DependencyVersions(), ", ", [](std::string* out, const DependencyVersion& d) {
        absl::StrAppend(out, d.name, " ", d.version);
      });
  std::string rows;
  const auto add = [&](absl::string_view label, absl::string_view text) {
    absl::StrAppend(&rows, "<tr><th>", label, "</th><td>", Escape(text), "</td></tr>\n");
  };
  if (!report.model.empty()) add("Model", report.model);
  add("Device", absl::StrCat(device.name, " (", device.vendor, ")"));
  add("Driver", absl::StrCat(device.platform, " ", device.driver_version, ", ", device.version));
  add("Target", NameOf(device.target));
  add("Seed", absl::StrCat(report.seed));
  add("Built with", dependencies);
  return absl::StrCat("<p class=\"verdict ", summary.success() ? "passed" : "failed", "\">",
                      summary.Line(), summary.passed == 0 ? ": nothing passed" : "", "</p>\n",
                      Table(rows));
}

struct MatrixCell {
  std::string Html() const {
    const int64_t ran = summary.passed + summary.failed;
    const Outcome outcome = summary.failed > 0 ? Outcome::kFailed
                            : ran > 0          ? Outcome::kPassed
                                               : Outcome::kSkipped;
    std::vector<std::string> notes;
    if (summary.failed > 0) notes.push_back(absl::StrCat("<b>", summary.failed, " failed</b>"));
    if (summary.skipped > 0) notes.push_back(absl::StrCat(summary.skipped, " skipped"));
    if (ran > 0) notes.push_back(Percent(worst));
    return absl::StrCat("<td class=\"", NameOf(outcome), "\">", summary.passed, "/", ran,
                        "<br><small>", absl::StrJoin(notes, ", "), "</small></td>");
  }

  Summary summary;
  double worst = 0;
};

std::string PassMatrix(const Report& report) {
  std::set<std::string> families;
  std::map<std::string, std::map<std::string, MatrixCell>> cells;
  for (const Result& result : report.results) {
    if (result.family.empty()) continue;
    families.insert(result.family);
    MatrixCell& cell = cells[absl::StrCat(result.op, " ", result.dtype)][result.family];
    cell.summary.Add(result.outcome);
    cell.worst = std::max(cell.worst, WorstShare(result));
  }
  if (cells.empty()) return "";
  std::vector<std::string> header = {"Operator"};
  for (const std::string& family : families) header.push_back(Escape(family));
  std::string rows = Row("th", header);
  for (const auto& [label, row] : cells) {
    absl::StrAppend(&rows, "<tr><th>", Escape(label), "</th>");
    for (const std::string& family : families) {
      rows += row.contains(family) ? row.at(family).Html() : "<td></td>";
    }
    rows += "</tr>\n";
  }
  return Section("Pass matrix",
                 "Cases passed out of those run, by kernel family, and the worst error as a share "
                 "of its bound.",
                 Table(rows));
}

std::string HeatMapFigure(const HeatMap& map) {
  if (map.cells.empty()) return "";
  // One path for each shade keeps a map to a few elements.
  constexpr const char* kShades[] = {"#bfe3c7", "#f4a08c", "#e2553f", "#a3140a"};
  std::string paths[std::size(kShades)];
  const int64_t width = map.cells_per_row();
  for (int64_t i = 0; i < std::ssize(map.cells); ++i) {
    const HeatMap::Cell& cell = map.cells[i];
    if (cell.checked == 0) continue;
    absl::StrAppend(&paths[CeilDiv(3 * cell.wrong, cell.checked)], "M", i % width, " ", i / width,
                    "h1v1h-1z");
  }
  std::string figure = absl::StrCat(
      "<figure><svg role=\"img\" aria-label=\"Where the output is wrong\" viewBox=\"0 0 ", width,
      " ", std::ssize(map.cells) / width,
      "\" preserveAspectRatio=\"none\" shape-rendering=\"crispEdges\">");
  for (size_t shade = 0; shade < std::size(kShades); ++shade) {
    absl::StrAppend(&figure, "<path fill=\"", kShades[shade], "\" d=\"", paths[shade], "\"/>");
  }
  return absl::StrCat(figure, "</svg><figcaption>", map.rows, " rows by ", map.columns,
                      " columns, in cells of ", map.block_rows, " by ", map.block_columns,
                      ". Green is right, darker red is more often wrong, grey was not sampled."
                      "</figcaption></figure>");
}

std::string Repro(const Report& report, const Result& result) {
  if (result.line.empty()) return "";
  return absl::StrCat(
      "<p>", report.model.empty() ? "To reproduce" : "To check this kernel alone, on random data",
      ":</p><pre>", Escape(ReproCommand(result, report.seed)), "</pre>");
}

std::string Failures(const Report& report) {
  std::string body;
  size_t count = 0;
  for (const Result& result : report.results) {
    if (result.outcome != Outcome::kFailed || ++count > kMostFailures) continue;
    absl::StrAppend(&body, "<div class=\"failure\"><div><b>",
                    Escape(absl::StrCat(result.name, " ", result.op, " ", result.dtype)),
                    "</b><pre>", Escape(result.message), "</pre>", Repro(report, result), "</div>",
                    HeatMapFigure(result.heat_map), "</div>\n");
  }
  if (count == 0) return "";
  return Section("Failures",
                 count > kMostFailures ? absl::StrCat("The first ", kMostFailures, " of ", count,
                                                      ". report.json has them all.")
                                       : "",
                 body);
}

std::string CaseTable(const std::vector<const Result*>& results) {
  std::string rows = Row("th", {"Case", "Outcome", "Worst element", "RMS"});
  for (const Result* result : results) {
    const bool ran = result->outcome != Outcome::kSkipped;
    rows += Row(
        "td",
        {absl::StrCat("<b>", Escape(result->name), "</b> <code>", Escape(result->line), "</code>"),
         std::string(NameOf(result->outcome)), ran ? Percent(result->element_share) : "",
         ran ? Percent(result->rms_share) : ""});
  }
  return Table(rows);
}

std::string NamedCases(const Report& report) {
  std::vector<const Result*> named;
  for (const Result& result : report.results) {
    if (!result.name.empty()) named.push_back(&result);
  }
  if (named.empty()) return "";
  return Section("Workloads", "Errors are shares of their bounds.", CaseTable(named));
}

std::string Layers(const Report& report) {
  std::string rows = Row("th", {"Step", "Case", "Outcome", "Error"});
  for (const Result& result : report.results) {
    const absl::string_view outcome = NameOf(result.outcome);
    absl::StrAppend(&rows, "<tr><td><b>", Escape(result.name), "</b></td><td><code>",
                    Escape(result.line.empty() ? result.message : result.line),
                    "</code></td><td class=\"", outcome, "\">", outcome, "</td><td>",
                    result.outcome == Outcome::kSkipped ? "" : Percent(result.element_share),
                    "</td></tr>\n");
  }
  return Section("Layer by layer",
                 "Each step is judged on the inputs that it really read, and each output against "
                 "the unoptimised graph on the reference. Errors are shares of their bounds.",
                 Table(rows));
}

std::string ClosestCases(const Report& report) {
  std::vector<const Result*> passed;
  for (const Result& result : report.results) {
    if (result.outcome == Outcome::kPassed && WorstShare(result) > 0) passed.push_back(&result);
  }
  if (passed.empty()) return "";
  std::ranges::stable_sort(passed, {}, [](const Result* result) { return -WorstShare(*result); });
  passed.resize(std::min(passed.size(), kMostClosest));
  return Section("Closest to their bounds",
                 "The error beyond the output's own rounding, as a share of what the arithmetic "
                 "allows.",
                 CaseTable(passed));
}

std::string Skips(const Report& report) {
  std::map<std::string, int> counts;
  for (const Result& result : report.results) {
    if (result.outcome == Outcome::kSkipped) ++counts[result.message];
  }
  if (counts.empty()) return "";
  std::string rows = Row("th", {"Reason", "Cases"});
  for (const auto& [reason, count] : counts) {
    rows += Row("td", {Escape(reason), absl::StrCat(count)});
  }
  return Section("Skipped", "", Table(rows));
}

}  // namespace

std::string ReportPage(const Report& report) {
  if (!report.model.empty()) {
    return absl::StrCat(kHead, Overview(report), "<p><b>", Escape(Blame(report.results)),
                        "</b></p>\n", Failures(report), Layers(report), Skips(report),
                        "</body></html>\n");
  }
  return absl::StrCat(kHead, Overview(report), PassMatrix(report), Failures(report),
                      NamedCases(report), ClosestCases(report), Skips(report), "</body></html>\n");
}

}  // namespace tessera::conformance
