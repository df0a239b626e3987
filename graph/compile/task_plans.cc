#include "graph/compile/task_plans.h"

#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <utility>

#include "cl/runtime/internals.h"
#include "core/status.h"
#include "core/text.h"
#include "core/threads.h"

namespace tessera::graph {
namespace {

struct DistinctTask {
  const std::string* key;
  const Task* task;
  TensorInfos tensors;
  std::vector<KernelSource> unbuilt;
  absl::StatusOr<std::shared_ptr<const Plan>> plan = absl::UnknownError("not planned");
};

}  // namespace

std::string NodeName(const std::string& name) { return absl::StrCat("node ", Quote(name)); }

absl::StatusOr<std::vector<std::shared_ptr<const Plan>>> PlanTasks(DeviceCache& cache,
                                                                   const std::vector<Task>& tasks,
                                                                   const CompileOptions& options) {
  std::unordered_map<std::string, size_t> indices;
  std::vector<DistinctTask> distinct;
  std::vector<size_t> index_of_task;
  for (const Task& task : tasks) {
    TensorInfos tensors;
    for (const auto& [slot, location] : task.tensors) tensors.emplace(slot, location.info);
    const auto [entry, is_new] =
        indices.try_emplace(DeviceCache::KeyOf(task.op, tensors), distinct.size());
    if (is_new) distinct.push_back({&entry->first, &task, std::move(tensors)});
    index_of_task.push_back(entry->second);
  }

  const auto total = static_cast<int>(tasks.size());
  const auto report = [&](int done) {
    if (options.progress) options.progress({done, total});
  };
  const auto plan_the_rest = [&](bool may_compile) {
    ParallelFor(distinct.size(), CoreCount(), [&](size_t i, size_t /*thread*/) {
      auto& [key, task, tensors, unbuilt, plan] = distinct[i];
      if (plan.ok()) return;
      plan =
          cache.PlanFor(*key, task->op, tensors, options.tuning, may_compile ? nullptr : &unbuilt);
    });
  };
  report(0);
  plan_the_rest(/*may_compile=*/false);
  std::vector<KernelSource> unbuilt;
  for (DistinctTask& task : distinct) std::ranges::move(task.unbuilt, std::back_inserter(unbuilt));
  if (!unbuilt.empty()) {
    RuntimeInternals::BuildTogether(cache.context(), unbuilt, [&](double share) {
      report(static_cast<int>(share * (total - 1)));
    });
    plan_the_rest(/*may_compile=*/true);
  }
  report(total);

  std::vector<std::shared_ptr<const Plan>> plans;
  for (const size_t i : index_of_task) {
    const DistinctTask& task = distinct[i];
    if (!task.plan.ok()) return WithContext(NodeName(task.task->name), task.plan.status());
    plans.push_back(*task.plan);
  }
  return plans;
}

}  // namespace tessera::graph
