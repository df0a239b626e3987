// Case lines for tests that run without the kernels' registry.

#ifndef TESSERA_CORE_OPS_TESTING_H_
#define TESSERA_CORE_OPS_TESTING_H_

#include "absl/strings/string_view.h"
#include "core/ops/catalogue.h"
#include "core/ops/known_operators.h"

namespace tessera {

// Parses a case line, and aborts with the error if it is invalid.
inline Problem TestProblem(absl::string_view line) { return ParseCase(line).value().problem; }

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_TESTING_H_
