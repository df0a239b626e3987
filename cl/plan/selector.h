// Tries variants in turn, until the driver takes the kernels of one.

#ifndef TESSERA_CL_PLAN_SELECTOR_H_
#define TESSERA_CL_PLAN_SELECTOR_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "cl/plan/plan.h"

namespace tessera {

// `accept` is given selection.recipe after each time that it is written.
absl::Status Select(const DeviceInfo& device, const Problem& problem,
                    const Implementation& implementation, const PlanOptions& options,
                    absl::FunctionRef<absl::Status(const Recipe&)> accept, Selection& selection);

}  // namespace tessera

#endif  // TESSERA_CL_PLAN_SELECTOR_H_
