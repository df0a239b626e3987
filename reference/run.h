// Runs an operator on the host, in f64 or exact integers, with no code that the kernels share.

#ifndef TESSERA_REFERENCE_RUN_H_
#define TESSERA_REFERENCE_RUN_H_

#include "absl/status/statusor.h"
#include "core/host_tensor.h"
#include "core/ops/problem.h"

namespace tessera::reference {

// Every output, rounded to its type. The inputs are by slot, with the problem's types and shapes.
// Strides, offsets and storage play no part, and quantization is taken from the problem.
// Unimplemented if an integer in or out reaches 2^53.
absl::StatusOr<HostTensors> Run(const Problem& problem, const HostTensors& inputs);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_RUN_H_
