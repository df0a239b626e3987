#include "conformance/report/case_filter.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace tessera::conformance {
namespace {

bool LineMatches(const std::string& pattern, const std::string& line) {
  // A report's name for a case also has the variant that was chosen for it.
  if (pattern.starts_with(line + " variant=")) return true;
  if (pattern.find_first_of("*?") == std::string::npos) return absl::StrContains(line, pattern);
  std::vector<std::string> texts = absl::StrSplit(line, ' ');
  texts.push_back(line);
  const std::vector<std::string> words = absl::StrSplit(pattern, ' ', absl::SkipEmpty());
  return std::ranges::all_of(words, [&](const std::string& word) {
    return std::ranges::any_of(texts, [&](const std::string& text) {
      return fnmatch(word.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
    });
  });
}

}  // namespace

bool Requirement::IsMetBy(const Result& result) const {
  return (op.empty() || op == result.op) &&
         (dtype.empty() || dtype == result.dtype ||
          absl::StrContains(result.line + " ", absl::StrCat(" dtype=", dtype, " ")));
}

std::string Requirement::Text() const {
  return absl::StrCat(op.empty() ? "any operator" : op, dtype.empty() ? "" : " in ", dtype);
}

CaseFilter CaseFilter::FromWords(std::span<const std::string> words) {
  CaseFilter case_filter;
  for (size_t i = 0; i + 1 < words.size(); i += 2) {
    const std::set<std::string> names = absl::StrSplit(words[i + 1], ',');
    if (words[i] == "--op") case_filter.ops = names;
    if (words[i] == "--dtype") case_filter.dtypes = names;
    if (words[i] == "--filter") case_filter.filters.insert(words[i + 1]);
    if (words[i] == "--exclude") case_filter.excludes.insert(words[i + 1]);
  }
  return case_filter;
}

std::vector<std::string> CaseFilter::Words() const {
  std::vector<std::string> words;
  if (!ops.empty()) words.insert(words.end(), {"--op", absl::StrJoin(ops, ",")});
  if (!dtypes.empty()) words.insert(words.end(), {"--dtype", absl::StrJoin(dtypes, ",")});
  for (const std::string& filter : filters) words.insert(words.end(), {"--filter", filter});
  for (const std::string& exclude : excludes) words.insert(words.end(), {"--exclude", exclude});
  return words;
}

bool CaseFilter::Keeps(const Result& result) const {
  const auto has = [&](const std::string& dtype) { return Requirement{"", dtype}.IsMetBy(result); };
  return (dtypes.empty() || std::ranges::any_of(dtypes, has)) && KeepsLine(result.line);
}

bool CaseFilter::KeepsLine(const std::string& line) const {
  const auto matches = [&](const std::string& pattern) { return LineMatches(pattern, line); };
  return (filters.empty() || std::ranges::any_of(filters, matches)) &&
         std::ranges::none_of(excludes, matches);
}

std::vector<Requirement> CaseFilter::Requirements() const {
  std::vector<Requirement> requirements;
  if (ops.empty() && dtypes.empty()) return requirements;
  const std::set<std::string> any = {""};
  for (const std::string& op : ops.empty() ? any : ops) {
    for (const std::string& dtype : dtypes.empty() ? any : dtypes)
      requirements.push_back({op, dtype});
  }
  return requirements;
}

}  // namespace tessera::conformance
