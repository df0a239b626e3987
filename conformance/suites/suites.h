// An operator's suite is a sweep text (docs/reference/sweep_lines.md). The built-in suites are the
// files of this folder, one for each family. An operator of your own brings its text:
//
//   RegisterSuite("scale", "scale src=1..9x33 dtype=all");

#ifndef TESSERA_CONFORMANCE_SUITES_SUITES_H_
#define TESSERA_CONFORMANCE_SUITES_SUITES_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/sweep/sweep_line.h"
#include "core/ops/operator.h"

namespace tessera::conformance {

// For a built-in operator, the text replaces its suite. An empty text undoes that.
void RegisterSuite(std::string op, std::string text);
std::optional<std::string> RegisteredSuite(const std::string& op);

// Fails if the operator has no suite, or its text does not parse.
absl::StatusOr<std::vector<SweepLine>> SuiteLinesOf(const Operator& op);

// The problems on which a built-in operator's kernels are asked what they can do. They are kept
// apart from the suites, so that a suite's gaps are not the goals' too.
absl::StatusOr<std::vector<SweepLine>> ProbeLinesOf(const Operator& op);

// The text of each built-in file, by its name. The build generates this function.
std::map<std::string, std::string> EmbeddedSweeps();

bool HasTag(const SweepLine& line, const std::string& tag);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SUITES_SUITES_H_
