// Allocates and fills throwaway tensors for a problem, on which to time or compare its variants.

#ifndef TESSERA_CL_TUNER_SCRATCH_H_
#define TESSERA_CL_TUNER_SCRATCH_H_

#include "absl/status/statusor.h"
#include "cl/runtime/context.h"
#include "cl/runtime/tensor.h"
#include "core/ops/problem.h"

namespace tessera {

// What the float inputs hold. Integer inputs are random in either case, and indices in range.
enum class ScratchData {
  kRandom,  // Uniform in [-1, 1). Simpler data draws less power, and so runs at a higher clock.
  kExact,   // -1, 0 or 1, so that sums come out the same in any order and at any precision.
};

// One tensor for each slot, the same on every call. Outputs are left uninitialised.
absl::StatusOr<Tensors> ScratchTensors(const Context& context, const Problem& problem,
                                       ScratchData data);

}  // namespace tessera

#endif  // TESSERA_CL_TUNER_SCRATCH_H_
