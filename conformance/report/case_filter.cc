#include "conformance/report/case_filter.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace tessera::conformance {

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
    if (words[i] == "--filter") case_filter.filter = words[i + 1];
  }
  return case_filter;
}

std::vector<std::string> CaseFilter::Words() const {
  std::vector<std::string> words;
  if (!ops.empty()) words.insert(words.end(), {"--op", absl::StrJoin(ops, ",")});
  if (!dtypes.empty()) words.insert(words.end(), {"--dtype", absl::StrJoin(dtypes, ",")});
  if (!filter.empty()) words.insert(words.end(), {"--filter", filter});
  return words;
}

bool CaseFilter::Keeps(const Result& result) const {
  const auto has = [&](const std::string& dtype) { return Requirement{"", dtype}.IsMetBy(result); };
  return (dtypes.empty() || std::ranges::any_of(dtypes, has)) &&
         absl::StrContains(result.line, filter);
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
