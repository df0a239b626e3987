// A Stockham pass of a large radix, whose butterflies are whole transforms in local memory. A
// work-group loads some neighbouring ones, transforms them in place by decimation in frequency, and
// undoes the reversal of digits as it stores them.

#ifndef TESSERA_CL_OPS_FFT_LOCAL_PASS_H_
#define TESSERA_CL_OPS_FFT_LOCAL_PASS_H_

#include <cstdint>
#include <vector>

#include "cl/ops/fft/fft_kernels.h"

namespace tessera::fft {

// Joins transforms of length `span`, as many at a time as the product of `radices`.
absl::StatusOr<Launch> WriteLocalPass(Recipe& recipe, const writer::Lowering& lowering,
                                      const Transform& t, const std::vector<int>& radices,
                                      int64_t span);

// The local memory that any pass of this schedule takes, at most.
int64_t LocalBytes(const Schedule& s);

}  // namespace tessera::fft

#endif  // TESSERA_CL_OPS_FFT_LOCAL_PASS_H_
