// What --op, --dtype, --filter and --exclude ask of a sweep: which cases it keeps, and which it
// must check.

#ifndef TESSERA_CONFORMANCE_REPORT_CASE_FILTER_H_
#define TESSERA_CONFORMANCE_REPORT_CASE_FILTER_H_

#include <compare>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "conformance/check/result.h"

namespace tessera::conformance {

// An operator and a type that the sweep must have checked. Either may be empty, which stands for
// any.
struct Requirement {
  // A case is of the type of its first operand, and also of the one that its `dtype=` gives.
  bool IsMetBy(const Result& result) const;
  std::string Text() const;  // Such as "softmax in f16".

  std::string op;
  std::string dtype;

  friend auto operator<=>(const Requirement&, const Requirement&) = default;
};

struct CaseFilter {
  // To and from Report::selection. The words are sorted, so that shards belong together however
  // their lists were typed.
  static CaseFilter FromWords(std::span<const std::string> words);
  std::vector<std::string> Words() const;

  // Tests only the case's type and line, since the tier is listed for the wanted operators alone.
  bool Keeps(const Result& result) const;
  // Whether the line matches one of the filters, if there are any, and none of the excludes. Plain
  // text must be part of the line. With * or ?, each word must match a word of the line, or all of
  // it.
  bool KeepsLine(const std::string& line) const;
  bool has_patterns() const { return !filters.empty() || !excludes.empty(); }
  // Each named operator in each named type.
  std::vector<Requirement> Requirements() const;

  std::set<std::string> ops;
  std::set<std::string> dtypes;
  std::set<std::string> filters;
  std::set<std::string> excludes;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_CASE_FILTER_H_
