// A worker process: it checks the cases that its parent sends, one at a time.

#ifndef TESSERA_CONFORMANCE_RUNNER_SERVE_H_
#define TESSERA_CONFORMANCE_RUNNER_SERVE_H_

#include <functional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cl/abi/recipe.h"
#include "cl/runtime/context.h"
#include "core/host_tensor.h"
#include "core/ops/operator.h"
#include "core/ops/problem.h"

namespace tessera::runner {

// Data that stands in for random inputs.
using GivenInputs = std::function<absl::StatusOr<HostTensors>(const Problem&)>;

// Returns when the parent has no more cases. Call it before any other use of OpenCL.
absl::Status Serve(absl::FunctionRef<absl::StatusOr<Context>()> open,
                   absl::FunctionRef<absl::StatusOr<Implementation>(const Operator&)> find,
                   const GivenInputs& given = {});

}  // namespace tessera::runner

#endif  // TESSERA_CONFORMANCE_RUNNER_SERVE_H_
