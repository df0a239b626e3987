#include "conformance/report/draft.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "conformance/check/known_failures.h"
#include "conformance/groups/groups.h"
#include "conformance/report/result_json.h"
#include "core/ops/known_operators.h"

namespace tessera::conformance {
namespace {

constexpr char kFirstLine[] = "tessera_known_failures: 1\n";

// A report's text must not start an entry of its own.
std::string OnOneLine(const std::string& text, char stand_in = ' ') {
  std::string line = absl::StrReplaceAll(ValidUtf8(text), {{"\xC2\xA0", std::string(2, stand_in)}});
  std::ranges::replace_if(line, absl::ascii_iscntrl, stand_in);
  return std::string(absl::StripAsciiWhitespace(line));
}

std::string NamePattern(const std::string& name) {
  const std::string pattern = absl::StrReplaceAll(
      OnOneLine(std::string(absl::StripAsciiWhitespace(name)), '?'), {{"\uFFFD", "*"}});
  return pattern.empty() ? "*" : pattern;
}

// One `device:` section.
class Section {
 public:
  // The passes of every column that the heading matches count, not only those of its own.
  Section(std::string heading, std::span<const Column> columns) : text_(std::move(heading)) {
    for (const Column& column : columns) {
      const auto everything = KnownFailures::Parse(
          absl::StrCat(kFirstLine, text_, "reason: r\ncase: *"), column.first().device, operators_);
      if (!everything.ok() || everything->empty()) continue;
      for (const Result* result : column.results) {
        if (result->outcome != Outcome::kPassed || result->line.empty()) continue;
        passes_.push_back(result);
        passed_lines_.insert(KnownFailures::Canonical(result->line));
      }
    }
  }

  void AppendTo(Draft& draft, std::span<const Result* const> failures) {
    std::map<std::string, std::vector<const Result*>> by_reason;
    for (const Result* failure : failures) {
      const bool can_be_listed = !failure->line.empty() &&
                                 OnOneLine(failure->line) == failure->line &&
                                 !passed_lines_.contains(KnownFailures::Canonical(failure->line));
      ++(can_be_listed ? draft.listed : draft.left_out);
      if (can_be_listed) by_reason[OnOneLine(failure->known_failure)].push_back(failure);
    }
    for (const auto& [reason, listed] : by_reason) {
      for (const FailureGroup& group : GroupFailures(listed, passes_))
        AddGroup(group,
                 reason.empty() ? OnOneLine(group.Symptom() + " in " + group.Cases()) : reason);
    }
    if (!by_reason.empty()) absl::StrAppend(&draft.text, "\n", text_);
  }

 private:
  void AddGroup(const FailureGroup& group, const std::string& reason) {
    constexpr size_t kLongestComment = 200;
    absl::StrAppend(&text_, "\n# ", group.failures.size(), " failed, as with: ",
                    OnOneLine(group.example().message.substr(0, kLongestComment)),
                    "\nreason: ", reason, "\n");
    std::vector<const Result*> rest = group.failures;
    // One failure is no ground for a pattern.
    if (group.exact() && rest.size() > 1) {
      for (const std::string& pattern : PatternsOf(*group.rule)) TryPattern(pattern, rest);
    }
    std::set<absl::string_view> lines;
    for (const Result* failure : rest) lines.insert(failure->line);
    for (const absl::string_view line : lines) absl::StrAppend(&text_, "line: ", line, "\n");
  }

  // Adds it if it matches some of `rest`, which it takes out, and no pass.
  void TryPattern(const std::string& pattern, std::vector<const Result*>& rest) {
    const std::string entry = absl::StrCat("case: ", OnOneLine(pattern), "\n");
    const auto known = KnownFailures::Parse(
        absl::StrCat(kFirstLine, "device: *\nreason: r\n", entry), {}, operators_);
    const auto matches = [&](const Result* result) {
      return !known->ReasonFor(result->line).empty();
    };
    if (!known.ok() || std::ranges::none_of(rest, matches) || std::ranges::any_of(passes_, matches))
      return;
    std::erase_if(rest, matches);
    text_ += entry;
  }

  const std::vector<Operator> operators_ = KnownOperators();
  std::string text_;
  std::vector<const Result*> passes_;
  std::set<std::string> passed_lines_;
};

// The entries outlive an update of the driver, unless the report has several drivers to tell apart.
std::string HeadingOf(const DeviceInfo& device, std::span<const Column> columns) {
  const bool has_rival = std::ranges::any_of(columns, [&](const Column& column) {
    const DeviceInfo& other = column.first().device;
    return other.name == device.name && other.driver_version != device.driver_version;
  });
  return absl::StrCat("device: ", NamePattern(device.name), has_rival ? "\n" : "\n# ",
                      "driver: ", NamePattern(device.driver_version), "\n");
}

}  // namespace

Draft DraftKnownFailures(std::span<const Column> columns) {
  std::map<std::string, std::vector<const Result*>> failures;  // By heading.
  for (const Column& column : columns) {
    const std::string heading = HeadingOf(column.first().device, columns);
    for (const Result* result : column.results) {
      if (result->outcome == Outcome::kFailed) failures[heading].push_back(result);
    }
  }
  Draft draft = {absl::StrCat(
      kFirstLine,
      "# A draft. Say in each reason what the fault is, and delete what must not be excused.\n")};
  for (const auto& [heading, of_device] : failures)
    Section(heading, columns).AppendTo(draft, of_device);
  return draft;
}

}  // namespace tessera::conformance
