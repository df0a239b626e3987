#include "conformance/report/scope.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace tessera::conformance {

bool Demand::IsMetBy(const Result& result) const {
  return (op.empty() || op == result.op) &&
         (dtype.empty() || dtype == result.dtype ||
          absl::StrContains(result.line + " ", absl::StrCat(" dtype=", dtype, " ")));
}

std::string Demand::Text() const {
  return absl::StrCat(op.empty() ? "any operator" : op, dtype.empty() ? "" : " in ", dtype);
}

Scope Scope::FromWords(std::span<const std::string> words) {
  Scope scope;
  for (size_t i = 0; i + 1 < words.size(); i += 2) {
    const std::set<std::string> names = absl::StrSplit(words[i + 1], ',');
    if (words[i] == "--op") scope.ops = names;
    if (words[i] == "--dtype") scope.dtypes = names;
    if (words[i] == "--filter") scope.filter = words[i + 1];
  }
  return scope;
}

std::vector<std::string> Scope::Words() const {
  std::vector<std::string> words;
  if (!ops.empty()) words.insert(words.end(), {"--op", absl::StrJoin(ops, ",")});
  if (!dtypes.empty()) words.insert(words.end(), {"--dtype", absl::StrJoin(dtypes, ",")});
  if (!filter.empty()) words.insert(words.end(), {"--filter", filter});
  return words;
}

bool Scope::Keeps(const Result& result) const {
  const auto has = [&](const std::string& dtype) { return Demand{"", dtype}.IsMetBy(result); };
  return (dtypes.empty() || std::ranges::any_of(dtypes, has)) &&
         absl::StrContains(result.line, filter);
}

std::vector<Demand> Scope::Demands() const {
  std::vector<Demand> demands;
  if (ops.empty() && dtypes.empty()) return demands;
  const std::set<std::string> any = {""};
  for (const std::string& op : ops.empty() ? any : ops) {
    for (const std::string& dtype : dtypes.empty() ? any : dtypes) demands.push_back({op, dtype});
  }
  return demands;
}

}  // namespace tessera::conformance
