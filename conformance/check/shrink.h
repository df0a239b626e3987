// The shrinker (test-case reducer): makes a failing case as small and plain as it can while it
// still fails.
//
// It lowers the problem's dimensions (conformance/sweep/dimensions.h) and integer attributes, and
// drops words from its line. The type and the variant stay.

#ifndef TESSERA_CONFORMANCE_CHECK_SHRINK_H_
#define TESSERA_CONFORMANCE_CHECK_SHRINK_H_

#include "absl/functional/function_ref.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

enum class Verdict {
  kFails,  // In the same way as the original.
  kDoesNotFail,
  kOutOfBudget,  // Ends the search.
};

// Returns the last candidate that failed, or else `failing`. Unless the budget ran out, no single
// edit of the result fails. `test` sees only valid cases, and none twice.
Case Shrink(const Case& failing, absl::FunctionRef<Verdict(const Case&)> test);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_SHRINK_H_
