// Parses case lines for the harness's own tests.

#ifndef TESSERA_CONFORMANCE_CHECK_TESTS_TESTING_H_
#define TESSERA_CONFORMANCE_CHECK_TESTS_TESTING_H_

#include <string>

#include "cl/ops/registry.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

inline Problem ProblemOf(const std::string& line) {
  return ParseCase(line, RegisteredOperators()).value().problem;
}

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_TESTS_TESTING_H_
