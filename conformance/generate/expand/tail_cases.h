// A kernel has lines of its own for each lane of a partial vector and each row of a partial tile.
// Random sizes reach few of them, so here each number of a problem takes its next values in turn.

#ifndef TESSERA_CONFORMANCE_GENERATE_EXPAND_TAIL_CASES_H_
#define TESSERA_CONFORMANCE_GENERATE_EXPAND_TAIL_CASES_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "conformance/generate/edit/resizer.h"
#include "conformance/inputs/random.h"
#include "core/ops/problem.h"

namespace tessera::conformance {

// Copies of `problem`, of `elements` at most, that `keeps_programs` accepts. Its extents count up
// from `least` through every remainder by the longest vector, and each integer attribute takes the
// values beside its own.
std::vector<Problem> WithEveryTail(const Problem& problem, const Resizer& resizer,
                                   const Dims& least, int64_t elements,
                                   absl::FunctionRef<bool(const Problem&)> keeps_programs,
                                   Random& random);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_EXPAND_TAIL_CASES_H_
