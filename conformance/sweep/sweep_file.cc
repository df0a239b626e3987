// ParseSweep: what a file adds to sweep lines.

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "conformance/sweep/sweep_line.h"
#include "core/ops/case_line.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::conformance {
namespace {

using Lets = std::map<std::string, std::string, std::less<>>;

// So that a small file cannot fill the memory by repeating a long `let`.
constexpr size_t kMostReplacedBytes = size_t{16} << 20;

absl::string_view LeadingName(absl::string_view text) {
  const auto in_name = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  return text.substr(0, std::ranges::find_if_not(text, in_name) - text.begin());
}

// The lines without comments and joined to their continuations, by their first line's number.
std::map<int, std::string> WholeLines(absl::string_view text) {
  std::map<int, std::string> lines;
  const std::string clean =
      absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}, {"\u00a0", " "}});
  int number = 0;
  bool asked = false;
  for (const absl::string_view raw : absl::StrSplit(clean, '\n')) {
    ++number;
    absl::string_view line = absl::StripAsciiWhitespace(raw.substr(0, raw.find('#')));
    if (line.empty()) continue;
    // Only an operator's name, or `let`, is a bare first word.
    const absl::string_view first = line.substr(0, line.find_first_of(" \t"));
    const bool continues = !lines.empty() && first != LeadingName(first) &&
                           (absl::ascii_isblank(raw.front()) || first.front() == '}');
    std::string& whole = asked || continues ? lines.rbegin()->second : lines[number];
    asked = absl::ConsumeSuffix(&line, "\\");
    absl::StrAppend(&whole, whole.empty() ? "" : " ", line);
  }
  return lines;
}

absl::StatusOr<std::string> Replaced(absl::string_view text, const Lets& lets, size_t& bytes) {
  std::string result;
  for (size_t sign = 0; (sign = text.find('$')) < text.size();) {
    const absl::string_view name = LeadingName(text.substr(sign + 1));
    const auto found = lets.find(name);
    if (found == lets.end())
      return InvalidArgument("no 'let' before this line names ", Quote(name));
    if ((bytes += found->second.size()) > kMostReplacedBytes)
      return InvalidArgument("the file's $names stand for over ", kMostReplacedBytes, " bytes");
    absl::StrAppend(&result, text.substr(0, sign), found->second);
    text.remove_prefix(sign + 1 + name.size());
  }
  return absl::StrCat(result, text);
}

}  // namespace

absl::StatusOr<std::vector<SweepLine>> ParseSweep(absl::string_view text, absl::string_view path,
                                                  std::span<const Operator> operators) {
  std::vector<SweepLine> lines;
  Lets lets;
  size_t bytes = 0;
  for (const auto& [number, written] : WholeLines(text)) {
    const std::string where = absl::StrCat(path, ": line ", number);
    const absl::StatusOr<std::string> line = Replaced(written, lets, bytes);
    if (!line.ok()) return WithContext(where, line.status());
    if (LeadingName(*line) != "let") {
      TESSERA_ASSIGN_OR_RETURN(SweepLine parsed, SweepLine::Parse(*line, operators, where));
      lines.push_back(std::move(parsed));
      continue;
    }
    const size_t equals = line->find('=');
    const std::string name(absl::StripAsciiWhitespace(line->substr(3, equals - 3)));
    if (equals > line->size() || name.empty() || name != LeadingName(name))
      return InvalidArgument(where, ": a 'let' has the form 'let NAME = TEXT'");
    lets[name] = std::string(absl::StripAsciiWhitespace(line->substr(equals + 1)));
  }
  return lines;
}

}  // namespace tessera::conformance
