// Making many plans at once. Compiling is most of the cost of timing a variant.

#ifndef TESSERA_CL_TUNER_PARALLEL_PLANNING_H_
#define TESSERA_CL_TUNER_PARALLEL_PLANNING_H_

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cl/plan/plan.h"

namespace tessera {

// One for each core.
size_t PlanningThreads();

// plan(0), plan(1) and so on, in that order, each called on some thread. The caller's is one of
// them, so all are made even if no other can start. An exception is thrown again on the caller's.
std::vector<absl::StatusOr<Plan>> PlanInParallel(
    size_t count, absl::FunctionRef<absl::StatusOr<Plan>(size_t)> plan);

}  // namespace tessera

#endif  // TESSERA_CL_TUNER_PARALLEL_PLANNING_H_
