// Case lines for tests that run without the kernels' registry.

#ifndef TESSERA_CORE_OPS_TESTING_H_
#define TESSERA_CORE_OPS_TESTING_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/ops/case_line.h"
#include "core/ops/catalogue.h"

namespace tessera {

inline absl::StatusOr<Case> ParseTestCase(absl::string_view line) {
  std::vector<Operator> operators;
  ForEachOperator([&](const char* /*family*/, const auto& op) { operators.emplace_back(op); });
  return ParseCase(line, operators);
}

// Ends the test with the message if the line is refused.
inline Problem TestProblem(absl::string_view line) { return ParseTestCase(line).value().problem; }

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_TESTING_H_
