#include "graph/compile/device_evaluator.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "cl/plan/plan.h"
#include "cl/plan/plan_case.h"
#include "cl/runtime/internals.h"
#include "core/status.h"
#include "graph/compile/memory_plan.h"
#include "graph/ir/eval/host_evaluator.h"

namespace tessera::graph {
namespace {

absl::StatusOr<HostTensors> RunOnDevice(const Context& context, const Problem& problem,
                                        const HostTensors& inputs) {
  std::vector<Allocation> allocations;
  for (const auto& [slot, info] : problem.tensors())
    allocations.push_back(
        {.name = slot, .kind = Allocation::Kind::kInputOrOutput, .bytes = info.span_bytes()});
  TESSERA_RETURN_IF_ERROR(PlanMemory(allocations, context.info()).status());
  TESSERA_ASSIGN_OR_RETURN(const Plan plan, PlanCase(context, {problem}, {.weigh_launches = true}));
  Tensors tensors;
  for (const auto& [slot, info] : problem.tensors()) {
    TESSERA_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(context, info));
    tensors.emplace(slot, std::move(tensor));
  }
  for (const std::string& slot : problem.inputs()) {
    if (!inputs.contains(slot)) return InvalidArgument("no data was given for ", slot);
    TESSERA_RETURN_IF_ERROR(WithContext(slot, tensors.at(slot).Upload(inputs.at(slot))));
  }
  const ErrorScope error_scope(context);
  TESSERA_RETURN_IF_ERROR(RunOnce(plan, tensors));
  HostTensors outputs;
  for (const std::string& slot : problem.outputs()) {
    TESSERA_ASSIGN_OR_RETURN(outputs[slot], tensors.at(slot).Download());
  }
  return outputs;
}

}  // namespace

Evaluator DeviceEvaluator(const Context& context) {
  // Up to this size, even the host's slow operators take far less time than building a kernel.
  constexpr int64_t kMostHostElements = int64_t{1} << 18;
  return HostEvaluator(kMostHostElements,
                       [context](const Problem& problem, const HostTensors& inputs) {
                         return RunOnDevice(context, problem, inputs);
                       });
}

}  // namespace tessera::graph
