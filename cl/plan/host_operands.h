// Runs a plan on any mixture of device tensors and the caller's host memory.
//
// Where the device shares the host's memory, kernels work on that memory where it lies. Anything
// else passes through a copy: memory that is less aligned or laid out otherwise than planned, and
// an output that overlaps an input. Either way the call is done with the host's memory when it
// returns, after an error too, and never writes an input's.

#ifndef TESSERA_CL_PLAN_HOST_OPERANDS_H_
#define TESSERA_CL_PLAN_HOST_OPERANDS_H_

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "cl/plan/eager_plan.h"

namespace tessera {

struct Operand {
  const Tensor* tensor = nullptr;  // If null, the elements are in `host`.
  std::span<std::byte> host;
  // Whether `host` has the slot's strides and offset, as only an input may. Otherwise it is dense
  // and row-major.
  bool strided = false;
};

// Takes an operand for each slot. If an output is on the host, it waits, and gives the errors of
// kernels as Tensor::Download does; if all operands are, only those of this run. Otherwise it waits
// only if an input on the host is large, and leaves those errors to the next wait.
absl::Status RunOnOperands(const EagerPlan& plan, std::span<const Operand> operands);

}  // namespace tessera

#endif  // TESSERA_CL_PLAN_HOST_OPERANDS_H_
