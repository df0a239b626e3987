#include "cl/tuner/parallel_planning.h"

#include "core/threads.h"

namespace tessera {

size_t PlanningThreads() { return CoreCount(); }

std::vector<absl::StatusOr<Plan>> PlanInParallel(
    size_t count, absl::FunctionRef<absl::StatusOr<Plan>(size_t)> plan) {
  std::vector<absl::StatusOr<Plan>> plans(count);
  ParallelFor(count, PlanningThreads(), [&](size_t i) { plans[i] = plan(i); });
  return plans;
}

}  // namespace tessera
