// Picks the elements of a large output that are compared, where the f64 reference would be too slow
// to compute them all. It favours borders and tile edges, where kernels go wrong.

#ifndef TESSERA_CONFORMANCE_CHECK_OUTPUT_SAMPLING_H_
#define TESSERA_CONFORMANCE_CHECK_OUTPUT_SAMPLING_H_

#include <cstdint>
#include <span>
#include <vector>

#include "conformance/inputs/random.h"
#include "core/tensor_info.h"

namespace tessera::conformance {

// Whether the reference is too slow to compute a whole output whose elements are sums of `terms`.
bool NeedsSampling(const Dims& shape, int64_t terms);

// Ascending row-major indices: every combination of some coordinates on each axis, and the same for
// the output as a matrix whose rows are its last `inner_axes`. The coordinates are the
// first `leading` and the borders, both sides of the first and last edge of each of `tiles`, and
// one at random from each of as many equal stretches as the reference has time for.
std::vector<int64_t> SampleIndices(const Dims& shape, int inner_axes, int64_t terms,
                                   int64_t leading, std::span<const int64_t> tiles, Random& random);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_OUTPUT_SAMPLING_H_
