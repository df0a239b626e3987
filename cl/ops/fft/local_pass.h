// A Stockham pass of a large radix, whose butterflies are whole transforms in local memory. A
// work-group takes some neighbouring ones, by decimation in frequency. Each stage works in
// registers, and hands its values to the next through local memory. The last undoes the reversal of
// digits as it reads them.

#ifndef TESSERA_CL_OPS_FFT_LOCAL_PASS_H_
#define TESSERA_CL_OPS_FFT_LOCAL_PASS_H_

#include <cstdint>
#include <vector>

#include "cl/ops/fft/fft_kernels.h"

namespace tessera::fft {

// Unless a pass has whole contiguous lines, its work-group needs this many neighbouring transforms
// to use whole sectors of memory.
inline constexpr int kLeastStridedTeams = 4;

// Joins transforms of length `span`, `radix` at a time.
absl::StatusOr<Launch> WriteLocalPass(Recipe& recipe, const writer::Lowering& lowering,
                                      const Transform& t, int radix, int64_t span);

// The work-items that best share one butterfly of such a pass, so that few idle in any stage.
int LanesFor(int radix, const Schedule& s);

// The local memory that any pass of this schedule takes, at most.
int64_t LocalBytes(const Schedule& s);

}  // namespace tessera::fft

#endif  // TESSERA_CL_OPS_FFT_LOCAL_PASS_H_
