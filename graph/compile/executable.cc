#include "graph/compile/executable.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

#include "cl/plan/plan_case.h"
#include "cl/runtime/internals.h"
#include "core/ops/case_line.h"
#include "core/status.h"
#include "core/text.h"
#include "core/threads.h"
#include "graph/compile/device_evaluator.h"
#include "graph/compile/memory_plan.h"
#include "graph/compile/placement.h"
#include "graph/ir/dot.h"
#include "graph/passes/passes.h"

namespace tessera::graph {
namespace {

std::string NodeName(const Task& task) { return absl::StrCat("node ", Quote(task.name)); }

absl::Status InNode(const Task& task, const absl::Status& status) {
  return WithContext(NodeName(task), status);
}

TensorInfo InBuffer(const MemoryPlan& memory, const Location& location) {
  TensorInfo info = location.info;
  info.offset += memory.addresses[location.allocation].byte / SizeOf(info.dtype);
  return info;
}

absl::StatusOr<std::vector<Plan>> PlanTasks(const Context& context, const std::vector<Task>& tasks,
                                            const MemoryPlan& memory, const TuningTable* tuning) {
  const std::vector<absl::StatusOr<Plan>> results =
      ParallelMap(tasks.size(), [&](size_t i) -> absl::StatusOr<Plan> {
        TensorInfos infos;
        for (const auto& [slot, location] : tasks[i].tensors)
          infos[slot] = InBuffer(memory, location);
        TESSERA_ASSIGN_OR_RETURN(const Problem problem, Problem::Create(tasks[i].op, infos));
        return PlanCase(context, {problem}, {.tuning = tuning, .weigh_launches = true});
      });
  std::vector<Plan> plans;
  for (size_t i = 0; i < tasks.size(); ++i) {
    TESSERA_RETURN_IF_ERROR(InNode(tasks[i], results[i].status()));
    plans.push_back(*results[i]);
  }
  return plans;
}

absl::StatusOr<Tensor> AllocateBytes(const Context& context, int64_t bytes) {
  return Tensor::Allocate(context, TensorInfo(DataType::kU8, {bytes}));
}

// Allocates the plan's buffers, and uploads the constants.
absl::StatusOr<std::vector<Tensor>> AllocateBuffers(const Context& context,
                                                    const std::vector<Allocation>& allocations,
                                                    const MemoryPlan& memory) {
  std::vector<Tensor> buffers;
  for (const int64_t bytes : memory.buffer_bytes) {
    TESSERA_ASSIGN_OR_RETURN(Tensor buffer, AllocateBytes(context, bytes));
    buffers.push_back(std::move(buffer));
  }
  for (size_t i = 0; i < allocations.size(); ++i) {
    if (allocations[i].data == nullptr) continue;
    TESSERA_RETURN_IF_ERROR(
        buffers[memory.addresses[i].buffer].UploadBytes(allocations[i].data->bytes()));
  }
  return buffers;
}

absl::StatusOr<Tensors> TensorsAt(const Locations& locations, const MemoryPlan& memory,
                                  const std::vector<Tensor>& buffers) {
  Tensors tensors;
  for (const auto& [name, location] : locations) {
    TESSERA_ASSIGN_OR_RETURN(
        Tensor tensor,
        buffers[memory.addresses[location.allocation].buffer].View(InBuffer(memory, location)));
    tensors.emplace(name, std::move(tensor));
  }
  return tensors;
}

absl::StatusOr<Graph> RunPasses(const Context& context, const Graph& graph,
                                const CompileOptions& options) {
  if (options.optimize) return Optimize(graph, DeviceEvaluator(context), options.f16);
  return options.f16 ? ComputeInF16(graph) : KeepF16InRange(graph);
}

}  // namespace

// What RunAndDownload needs to run the graph again in f32, after an overflow of f16.
struct Executable::F32Fallback {
  Graph graph;
  bool optimize = true;
  std::optional<Executable> executable;  // Compiled at the first overflow.
};

absl::StatusOr<Executable> Executable::Create(const Context& context, const Graph& graph,
                                              const CompileOptions& options) {
  TESSERA_ASSIGN_OR_RETURN(const Graph optimized, RunPasses(context, graph, options));
  const Placement placement = PlaceValues(optimized, /*strided=*/options.optimize);
  TESSERA_ASSIGN_OR_RETURN(const MemoryPlan memory,
                           PlanMemory(placement.allocations, context.info()));
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Plan> plans,
                           PlanTasks(context, placement.tasks, memory, options.tuning));

  int64_t workspace_bytes = 0;
  for (const Plan& plan : plans)
    workspace_bytes = std::max(workspace_bytes, plan.workspace_bytes());
  TESSERA_RETURN_IF_ERROR(CheckWorkspaceFits(memory, workspace_bytes, context.info()));
  TESSERA_ASSIGN_OR_RETURN(const Tensor workspace, AllocateBytes(context, workspace_bytes));
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Tensor> buffers,
                           AllocateBuffers(context, placement.allocations, memory));

  const ErrorScope error_scope(context);
  Executable executable(context);
  TESSERA_ASSIGN_OR_RETURN(executable.inputs_, TensorsAt(placement.inputs, memory, buffers));
  TESSERA_ASSIGN_OR_RETURN(executable.outputs_, TensorsAt(placement.outputs, memory, buffers));
  for (size_t i = 0; i < plans.size(); ++i) {
    const Task& task = placement.tasks[i];
    TESSERA_ASSIGN_OR_RETURN(const Tensors tensors, TensorsAt(task.tensors, memory, buffers));
    absl::StatusOr<Binding> binding =
        plans[i].Bind(tensors, {.workspace = workspace, .name = NodeName(task)});
    TESSERA_RETURN_IF_ERROR(InNode(task, binding.status()));
    executable.steps_.push_back({task.name, FormatCase({plans[i].problem(), plans[i].variant()}),
                                 plans[i], tensors, *std::move(binding)});
  }
  executable.activation_bytes_ = memory.activation_bytes;
  executable.live_bytes_ = memory.live_bytes;
  executable.dot_ = FormatDot(optimized);
  if (graph.HasType(DataType::kF16))
    executable.f32_fallback_ = std::make_shared<F32Fallback>(F32Fallback{graph, options.optimize});
  // Binding enqueues kernels that pack constants. Wait for them, or an executable that is destroyed
  // without a run would free their memory too early.
  TESSERA_RETURN_IF_ERROR(context.Finish());
  return executable;
}

absl::Status Executable::Run(Events wait_for, Event* done) const {
  if (steps_.empty()) return context_.EnqueueBarrier(wait_for, done);
  for (const Step& step : steps_) {
    TESSERA_RETURN_IF_ERROR(step.binding.Run(&step == &steps_.front() ? wait_for : Events(),
                                             &step == &steps_.back() ? done : nullptr));
  }
  return absl::OkStatus();
}

absl::StatusOr<HostTensors> Executable::RunAndDownload() const {
  absl::StatusOr<HostTensors> outputs = RunWithoutFallback();
  return f32_fallback_ != nullptr && IsOverflow(outputs.status()) ? RunInF32() : outputs;
}

absl::StatusOr<HostTensors> Executable::RunInF32() const {
  std::optional<Executable>& executable = f32_fallback_->executable;
  if (!executable) {
    TESSERA_ASSIGN_OR_RETURN(const Graph graph, ComputeInF32(f32_fallback_->graph));
    absl::StatusOr<Executable> created =
        Create(context_, graph, {.optimize = f32_fallback_->optimize});
    TESSERA_RETURN_IF_ERROR(WithContext("f16 overflowed, and in f32", created.status()));
    executable = *std::move(created);
  }
  const ErrorScope error_scope(context_);
  for (const auto& [name, tensor] : inputs_) {
    TESSERA_ASSIGN_OR_RETURN(const HostTensor input, tensor.Download());
    TESSERA_RETURN_IF_ERROR(executable->inputs_.at(name).Upload(input));
  }
  return executable->RunWithoutFallback();
}

absl::StatusOr<HostTensors> Executable::RunWithoutFallback() const {
  const ErrorScope error_scope(context_);
  TESSERA_RETURN_IF_ERROR(Run());
  HostTensors outputs;
  for (const auto& [name, tensor] : outputs_) {
    TESSERA_ASSIGN_OR_RETURN(outputs[name], tensor.Download());
  }
  // Downloading an empty output waits for nothing.
  const auto is_empty = [](const auto& output) { return output.second.elements() == 0; };
  if (std::ranges::all_of(outputs, is_empty)) TESSERA_RETURN_IF_ERROR(context_.Finish());
  return outputs;
}

}  // namespace tessera::graph
