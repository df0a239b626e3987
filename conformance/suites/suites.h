// An operator's suite is a sweep text (docs/reference/sweep_lines.md). The built-in suites are the
// files of this folder, one for each family. An operator of your own brings its text:
//
//   RegisterSuite("scale", "scale src=1..9x33 dtype=all");

#ifndef TESSERA_CONFORMANCE_SUITES_SUITES_H_
#define TESSERA_CONFORMANCE_SUITES_SUITES_H_

#include <optional>
#include <string>

namespace tessera::conformance {

// For a built-in operator, the text replaces its suite.
void RegisterSuite(std::string op, std::string text);
std::optional<std::string> RegisteredSuite(const std::string& op);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SUITES_SUITES_H_
