#include "conformance/report/junit.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "conformance/report/result_json.h"
#include "pugixml.hpp"

namespace tessera::conformance {
namespace {

// XML has no way to write most control characters or two noncharacters, not even escaped.
std::string XmlText(absl::string_view bytes) {
  constexpr char kReplacement[] = "\uFFFD";
  std::string text;
  bool ascii = true;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    ascii = ascii && byte < 0x80;
    if (byte >= ' ' || c == '\t' || c == '\n' || c == '\r') {
      text += c;
    } else {
      text += kReplacement;
    }
  }
  if (ascii) return text;
  return absl::StrReplaceAll(ValidUtf8(text), {{"\uFFFE", kReplacement}, {"\uFFFF", kReplacement}});
}

void SetText(pugi::xml_node node, const char* attribute, absl::string_view text) {
  node.append_attribute(attribute) = XmlText(text).c_str();
}

void SetSeconds(pugi::xml_node node, double seconds) {
  SetText(node, "time", absl::StrFormat("%.3f", std::isfinite(seconds) ? seconds : 0));
}

std::string Details(const Result& result, const Column& column) {
  std::string details = result.message;
  if (!result.line.empty()) {
    const Report& run = column.RunOf(result);
    absl::StrAppend(&details, "\n", ReproCommand(result, run.seed, run.repro_flags));
  }
  if (!result.shrunk_line.empty()) absl::StrAppend(&details, "\nShrunk to: ", result.shrunk_line);
  if (!result.saved_in.empty()) absl::StrAppend(&details, "\nSaved in: ", result.saved_in);
  return details;
}

void AddOutcome(pugi::xml_node test, const Result& result, const Column& column) {
  const bool known = !result.known_failure.empty();
  if (result.outcome == Outcome::kSkipped) {
    SetText(test.append_child("skipped"), "message", result.message);
  } else if (result.outcome == Outcome::kFailed) {
    const pugi::xml_node node = test.append_child(known ? "skipped" : "failure");
    SetText(node, "message",
            known ? "known failure: " + result.known_failure
                  : result.message.substr(0, result.message.find('\n')));
    node.text() = XmlText(Details(result, column)).c_str();
  } else if (known) {
    test.append_child("system-out").text() =
        XmlText("unexpected pass of a known failure: " + result.known_failure).c_str();
  }
}

class Appender : public pugi::xml_writer {
 public:
  explicit Appender(std::string& text) : text_(text) {}
  void write(const void* data, size_t size) override {
    text_.append(static_cast<const char*>(data), size);
  }

 private:
  std::string& text_;
};

void AppendSuite(std::string& text, const Column& column, absl::string_view group,
                 const std::vector<const Result*>& results) {
  const std::string name = absl::StrCat(column.label, ".", group);
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuite");
  Summary summary;
  double seconds = 0;
  for (const Result* result : results) {
    summary.Add(*result);
    seconds += result->seconds;
    const pugi::xml_node test = suite.append_child("testcase");
    SetText(test, "classname", name);
    SetText(test, "name",
            absl::StrCat(result->name, result->name.empty() || result->line.empty() ? "" : ": ",
                         result->line));
    SetSeconds(test, result->seconds);
    AddOutcome(test, *result, column);
  }
  SetText(suite, "name", name);
  suite.append_attribute("tests") = results.size();
  suite.append_attribute("failures") = summary.failed - summary.known_failures;
  suite.append_attribute("errors") = 0;
  suite.append_attribute("skipped") = summary.skipped + summary.known_failures;
  SetSeconds(suite, seconds);
  Appender appender(text);
  suite.print(appender, /*indent=*/"");
}

}  // namespace

// Only one suite at a time is a tree, which takes several times the memory of its text.
std::string ReportJunit(std::span<const Column> columns) {
  std::string text = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"tessera\">\n";
  for (const Column& column : columns) {
    std::map<std::string, std::vector<const Result*>> groups;
    for (const Result* result : column.results)
      groups[result->op.empty() ? "outputs" : result->op].push_back(result);
    const Result gaps = {
        .name = "the run is complete",
        .message = column.gaps.empty() ? "nothing was checked" : absl::StrJoin(column.gaps, "; ")};
    if (!column.gaps.empty() || column.summary.passed + column.summary.failed == 0)
      groups["gaps"].push_back(&gaps);
    for (const auto& [group, results] : groups) AppendSuite(text, column, group, results);
  }
  text += "</testsuites>\n";
  return text;
}

}  // namespace tessera::conformance
