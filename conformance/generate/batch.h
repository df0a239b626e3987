// The three sizes of a conformance sweep, and the batches of cases that a sweep is made of.

#ifndef TESSERA_CONFORMANCE_GENERATE_BATCH_H_
#define TESSERA_CONFORMANCE_GENERATE_BATCH_H_

#include <utility>
#include <vector>

#include "conformance/inputs/random.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

// docs/reference/conformance.md says what each covers.
enum class Tier { kQuick, kDefault, kFull };

// Cases that share their programs. Compiling is the cost of a sweep, so one process runs them all.
using Batch = std::vector<Case>;

// std::shuffle's order differs between libraries.
template <typename T>
void Shuffle(std::vector<T>& values, Random& random) {
  for (int64_t n = std::ssize(values); n > 1; --n)
    std::swap(values[n - 1], values[random.Between(0, n - 1)]);
}

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_BATCH_H_
