// Selects a problem's variant: the forced one, or else the tuned one, or else the heuristic's. If
// the driver refuses the heuristic's kernels, it falls back to simpler variants.

#ifndef TESSERA_CL_PLAN_SELECTOR_H_
#define TESSERA_CL_PLAN_SELECTOR_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "cl/plan/plan.h"

namespace tessera {

// `accept` compiles selection.recipe, or refuses it. It is called for each variant that is tried.
absl::Status Select(const DeviceInfo& device, const Problem& problem,
                    const Implementation& implementation, const PlanOptions& options,
                    absl::FunctionRef<absl::Status(const Recipe&)> accept, Selection& selection);

}  // namespace tessera

#endif  // TESSERA_CL_PLAN_SELECTOR_H_
