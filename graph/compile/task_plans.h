// Plans a graph's tasks, and builds the kernels that are new in few programs.

#ifndef TESSERA_GRAPH_COMPILE_TASK_PLANS_H_
#define TESSERA_GRAPH_COMPILE_TASK_PLANS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/plan/plan.h"
#include "graph/compile/device_cache.h"
#include "graph/compile/executable.h"
#include "graph/compile/placement.h"

namespace tessera::graph {

// One for each task. Each tensor is planned at the start of its allocation, so equal layers share
// a plan.
absl::StatusOr<std::vector<std::shared_ptr<const Plan>>> PlanTasks(DeviceCache& cache,
                                                                   const std::vector<Task>& tasks,
                                                                   const CompileOptions& options);

// What the errors of a task start with.
std::string NodeName(const std::string& name);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_COMPILE_TASK_PLANS_H_
