#include "conformance/report/diff_files.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "conformance/report/json_fields.h"
#include "conformance/report/markup.h"
#include "conformance/report/page.h"
#include "conformance/report/result_json.h"

namespace tessera::conformance {
namespace {

constexpr size_t kMostRowsOfAKind = 1000;

constexpr char kComparisonHead[] = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Tessera comparison</title>
<link rel="icon" href="data:,">
)";

Json SideJson(const Column* column) {
  if (column == nullptr) return nullptr;
  Json json;
  json["label"] = column->label;
  json["device"] = column->first().device.name;
  json["driver"] = column->first().device.driver_version;
  for (const auto& [key, field] : kOriginTexts) json[key] = column->Origins(field);
  json["narrowed_by"] = column->Narrowing();
  json["gaps"] = column->gaps;
  return json;
}

Json CaseJson(const Result* result) {
  if (result == nullptr) return nullptr;
  Json json = ResultToJson(*result);
  json.erase("heat_map");
  return json;
}

// Without its closing brace, so that the lists can follow a case at a time.
std::string OpenDeviceJson(const Changes& changes) {
  Json json;
  json["old"] = SideJson(changes.before);
  json["new"] = SideJson(changes.after);
  json["regressed"] = changes.regressed();
  json["notes"] = changes.Notes();
  for (const ChangeList& list : changes.Lists()) json["counts"][list.key] = list.changes.size();
  json["counts"]["still_failing"] = changes.still_failing;
  json["counts"]["added"] = changes.new_passes;
  json["counts"]["timed"] = changes.timed;
  if (changes.timed > 0) json["slowdown"] = changes.slowdown;
  json["groups"] = GroupsToJson(changes.groups);
  std::string text = FormatJson(json);
  text.pop_back();
  return text;
}

std::string Element(absl::string_view tag, absl::string_view text) {
  return absl::StrCat("<", tag, ">", Escaped(text), "</", tag, ">\n");
}

std::string SideHtml(const char* side, const Column* column) {
  if (column == nullptr) return Element("p", absl::StrCat(side, "no such device"));
  std::string html = Element("p", side + column->Heading());
  if (const std::string narrowing = column->Narrowing(); !narrowing.empty())
    html += Element("p", "Narrowed by " + narrowing);
  for (const std::string& gap : column->gaps) html += Element("p", "Gap: " + gap);
  return html;
}

std::string ListHtml(const ChangeList& list, const Changes& changes) {
  if (list.changes.empty()) return "";
  std::string html = absl::StrFormat(
      "<details%s><summary><span class=\"badge %s\">%s: %d</span></summary>\n"
      "<table class=\"changes\"><tr><th>Case</th><th>Old</th><th>New</th></tr>\n",
      list.is_regression ? " open" : "", list.is_regression ? "failed" : "skipped", list.heading,
      list.changes.size());
  for (const Change& change : list.changes.first(std::min(list.changes.size(), kMostRowsOfAKind))) {
    absl::StrAppend(&html, "<tr><td>", Element("code", change.Title()));
    if (change.after != nullptr && change.after->outcome == Outcome::kFailed &&
        !change.after->line.empty()) {
      const Report& run = changes.after->RunOf(*change.after);
      absl::StrAppend(&html, "<pre class=\"command\">", Escaped(run.Repro(change.after->line)),
                      "</pre>");
    }
    if (change.LineChanged()) html += Element("p", "Was: " + change.before->line);
    absl::StrAppend(&html, "</td>", Element("td", list.describe(change.before)),
                    Element("td", list.describe(change.after)), "</tr>\n");
  }
  html += "</table>\n";
  if (list.changes.size() > kMostRowsOfAKind)
    html += Element(
        "p", absl::StrCat(list.changes.size() - kMostRowsOfAKind, " more, which --json lists."));
  return html + "</details>\n";
}

}  // namespace

std::string ComparisonJson(std::span<const Changes> devices) {
  std::string text = absl::StrCat(
      R"({"tessera_comparison":1,"regressed":)",
      std::ranges::any_of(devices, &Changes::regressed) ? "true" : "false", R"(,"devices":[)");
  for (const Changes& changes : devices) {
    absl::StrAppend(&text, &changes == devices.data() ? "\n" : ",\n", OpenDeviceJson(changes));
    for (const ChangeList& list : changes.Lists()) {
      absl::StrAppend(&text, ",\n\"", list.key, "\":[");
      const char* separator = "\n";
      for (const auto& [before, after] : list.changes) {
        absl::StrAppend(&text, std::exchange(separator, ",\n"),
                        FormatJson({{"old", CaseJson(before)}, {"new", CaseJson(after)}}));
      }
      text += "]";
    }
    text += "}";
  }
  return text + "\n]}\n";
}

std::string ComparisonPage(std::span<const Changes> devices) {
  std::string html = absl::StrCat(kComparisonHead, "<style>", ReportPageStyles(),
                                  "</style>\n</head>\n<body>\n<h1>Tessera comparison</h1>\n");
  for (const Changes& changes : devices) {
    absl::StrAppend(&html, "<section class=\"comparison\">\n<header class=\"",
                    changes.regressed() ? "failed" : "passed", "\">\n",
                    Element("h2", (changes.regressed() ? "✗ " : "✓ ") + changes.Counts()),
                    SideHtml("Old: ", changes.before), SideHtml("New: ", changes.after));
    for (const std::string& note : changes.Notes()) html += Element("p", note);
    html += "</header>\n";
    if (!changes.groups.empty()) {
      html += "<h3>What the new failures share</h3>\n<ol>\n";
      for (const FailureGroup& group : changes.groups) html += Element("li", group.Text());
      html += "</ol>\n";
    }
    for (const ChangeList& list : changes.Lists()) html += ListHtml(list, changes);
    html += "</section>\n";
  }
  return html + "</body>\n</html>\n";
}

}  // namespace tessera::conformance
