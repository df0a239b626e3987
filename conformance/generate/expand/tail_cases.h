// Covers the tails of vectorised and tiled loops. A kernel has separate code for each lane of a
// partial vector and each row of a partial tile. Random sizes reach little of it, so here each
// extent steps through every remainder.

#ifndef TESSERA_CONFORMANCE_GENERATE_EXPAND_TAIL_CASES_H_
#define TESSERA_CONFORMANCE_GENERATE_EXPAND_TAIL_CASES_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "conformance/generate/edit/resizer.h"
#include "conformance/inputs/random.h"
#include "core/ops/problem.h"

namespace tessera::conformance {

// Copies of `problem` that have at most `elements`, and that `keeps_programs` accepts. Each extent
// counts up from `least` through every remainder of the longest vector, and each integer attribute
// takes the values next to its own.
std::vector<Problem> WithEveryTail(const Problem& problem, const Resizer& resizer,
                                   const Dims& least, int64_t elements,
                                   absl::FunctionRef<bool(const Problem&)> keeps_programs,
                                   Random& random);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_EXPAND_TAIL_CASES_H_
