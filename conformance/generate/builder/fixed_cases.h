// Adds hand-picked cases of one operator. Each is a case line without the operator's name.

#ifndef TESSERA_CONFORMANCE_GENERATE_BUILDER_FIXED_CASES_H_
#define TESSERA_CONFORMANCE_GENERATE_BUILDER_FIXED_CASES_H_

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/generate/builder/suite_builder.h"

namespace tessera::conformance {

using Lines = std::vector<std::string>;

class FixedCases {
 public:
  FixedCases(const char* op, SuiteBuilder& suite, std::span<const char* const> methods = {})
      : op_(op), suite_(suite), methods_(methods) {}

  // Each line runs on the heuristic's choice. The full tier also forces one of `methods` on it,
  // taking them in turn.
  void Add(const Lines& lines, Placement placement = Placement::kDense) {
    for (const std::string& words : lines) {
      const std::string line = absl::StrCat(op_, " ", words);
      suite_.Add(line, {placement});
      if (suite_.full() && !methods_.empty())
        suite_.Add(line, {placement, Variant{methods_[turn_++ % methods_.size()]}});
    }
  }

  void AddIfFull(const Lines& lines, Placement placement = Placement::kDense) {
    if (suite_.full()) Add(lines, placement);
  }

  void AddAsWritten(const Lines& lines) {
    for (const std::string& words : lines) suite_.Add(absl::StrCat(op_, " ", words));
  }

 private:
  const char* op_;
  SuiteBuilder& suite_;
  std::span<const char* const> methods_;
  size_t turn_ = 0;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_BUILDER_FIXED_CASES_H_
