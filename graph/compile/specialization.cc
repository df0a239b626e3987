#include "graph/compile/specialization.h"

#include <algorithm>
#include <unordered_map>

#include "core/status.h"
#include "core/text.h"
#include "core/threads.h"
#include "graph/compile/device_evaluator.h"
#include "graph/compile/placement.h"
#include "graph/ir/dot.h"
#include "graph/passes/passes.h"

namespace tessera::graph {
namespace {

absl::StatusOr<Graph> RunPasses(Compiler& compiler, Graph graph, bool f16) {
  ConstantCache* constants = &compiler.constants;
  if (compiler.options.optimize)
    return Optimize(std::move(graph), DeviceEvaluator(compiler.device.context()), f16, constants);
  return f16 ? ComputeInF16(std::move(graph), constants)
             : KeepF16InRange(std::move(graph), constants);
}

// Each tensor is planned at the start of its allocation, so equal layers share a plan.
absl::StatusOr<std::vector<std::shared_ptr<const Plan>>> PlanTasks(Compiler& compiler,
                                                                   const std::vector<Task>& tasks) {
  struct Distinct {
    const std::string* key;
    const Task* task;
    TensorInfos tensors;
    int uses = 0;
  };
  std::unordered_map<std::string, size_t> indices;
  std::vector<Distinct> distinct;
  std::vector<size_t> index_of_task;
  for (const Task& task : tasks) {
    TensorInfos tensors;
    for (const auto& [slot, location] : task.tensors) tensors.emplace(slot, location.info);
    const auto [entry, is_new] =
        indices.try_emplace(DeviceCache::KeyOf(task.op, tensors), distinct.size());
    if (is_new) distinct.push_back({&entry->first, &task, std::move(tensors)});
    ++distinct[entry->second].uses;
    index_of_task.push_back(entry->second);
  }

  std::mutex mutex;
  CompileProgress progress = {.total = static_cast<int>(tasks.size())};
  const auto& report = compiler.options.progress;
  if (report) report(progress);
  const auto plans = ParallelMap(distinct.size(), [&](size_t i) {
    const auto& [key, task, tensors, uses] = distinct[i];
    auto plan = compiler.device.PlanFor(*key, task->op, tensors, compiler.options.tuning);
    const std::lock_guard lock(mutex);
    progress.done += uses;
    if (report) report(progress);
    return plan;
  });
  std::vector<std::shared_ptr<const Plan>> by_task;
  for (const size_t i : index_of_task) {
    if (!plans[i].ok()) return WithContext(NodeName(distinct[i].task->name), plans[i].status());
    by_task.push_back(*plans[i]);
  }
  return by_task;
}

// Arenas are numbered apart from inputs and outputs, so that other shapes ask for like buffers.
std::vector<Specialization::Buffer> BuffersOf(const Placement& placement,
                                              const MemoryPlan& memory) {
  std::vector<Specialization::Buffer> buffers(memory.buffer_bytes.size());
  size_t ports = 0;
  for (size_t i = 0; i < placement.allocations.size(); ++i) {
    const size_t index = memory.addresses[i].buffer;
    const int64_t bytes = memory.buffer_bytes[index];
    const Allocation::Kind kind = placement.allocations[i].kind;
    if (kind == Allocation::Kind::kActivation)
      buffers[index].request = {Scratch::Kind::kArena, index, bytes};
    if (kind == Allocation::Kind::kInputOrOutput)
      buffers[index].request = {Scratch::Kind::kPort, ports++, bytes};
  }
  return buffers;
}

Specialization::Ports PortsOf(const Locations& locations, const MemoryPlan& memory) {
  Specialization::Ports ports;
  for (const auto& [name, location] : locations)
    ports[name] = {memory.addresses[location.allocation].buffer, location.info};
  return ports;
}

// The constants of the slots that the plan packs.
SharedTensors PackedConstants(const Plan& plan, const Task& task, const Placement& placement) {
  SharedTensors constants;
  const auto add = [&](const std::string& slot) {
    constants[slot] = placement.allocations[task.tensors.at(slot).allocation].data;
  };
  std::ranges::for_each(plan.packings().replaced, add);
  for (const Packing& packing : plan.packings().results) std::ranges::for_each(packing.slots, add);
  return constants;
}

}  // namespace

std::string NodeName(const std::string& name) { return absl::StrCat("node ", Quote(name)); }

absl::StatusOr<std::shared_ptr<Specialization>> Specialization::Create(
    std::shared_ptr<Compiler> compiler, Graph graph) {
  std::shared_ptr<Specialization> result(new Specialization(std::move(compiler)));
  if (graph.HasType(DataType::kF16)) result->source_ = graph;
  TESSERA_RETURN_IF_ERROR(result->Build(std::move(graph), result->compiler_->options.f16));
  return result;
}

absl::Status Specialization::Build(Graph graph, bool f16) {
  const DeviceInfo& device = compiler_->device.context().info();
  TESSERA_ASSIGN_OR_RETURN(optimized_, RunPasses(*compiler_, std::move(graph), f16));
  const Placement placement = PlaceValues(optimized_, /*strided=*/compiler_->options.optimize);
  TESSERA_ASSIGN_OR_RETURN(const MemoryPlan memory, PlanMemory(placement.allocations, device));
  TESSERA_ASSIGN_OR_RETURN(const auto plans, PlanTasks(*compiler_, placement.tasks));
  activation_bytes_ = memory.activation_bytes;
  live_bytes_ = memory.live_bytes;
  buffers_ = BuffersOf(placement, memory);
  inputs_ = PortsOf(placement.inputs, memory);
  outputs_ = PortsOf(placement.outputs, memory);
  if (const auto counter = inputs_.extract(kRunCounterInput))
    run_counter_ = counter.mapped().buffer;
  for (auto& [name, port] : outputs_) {
    const SharedTensor& constant = optimized_.value(optimized_.outputs().at(name)).constant;
    if (constant != nullptr && !constant->has_loader()) port.known = constant;
  }

  std::vector<SharedTensor> constants(buffers_.size());
  tasks_.reserve(plans.size());
  for (size_t i = 0; i < plans.size(); ++i) {
    const Plan& plan = *plans[i];
    workspace_bytes_ = std::max(workspace_bytes_, plan.workspace_bytes());
    Task& task = tasks_.emplace_back(placement.tasks[i].name, plans[i]);
    task.packed_from = PackedConstants(plan, placement.tasks[i], placement);
    for (const auto& [slot, location] : placement.tasks[i].tensors) {
      if (plan.packings().replaced.contains(slot)) continue;
      const auto [buffer, byte] = memory.addresses[location.allocation];
      task.operands.push_back({slot, buffer, byte});
      buffers_[buffer].tasks.push_back(i);
      constants[buffer] = placement.allocations[location.allocation].data;
    }
  }
  TESSERA_RETURN_IF_ERROR(CheckWorkspaceFits(memory, workspace_bytes_, device));
  return LoadWeights(constants);
}

// `constants` is by buffer. They come first, so that one that is packed too is uploaded once.
absl::Status Specialization::LoadWeights(const std::vector<SharedTensor>& constants) {
  using Weights = std::vector<std::shared_ptr<const Weight>>;
  DeviceCache& cache = compiler_->device;
  const auto load = [&](size_t i) -> absl::StatusOr<Weights> {
    if (i < buffers_.size()) {
      if (constants[i] == nullptr) return Weights();
      TESSERA_ASSIGN_OR_RETURN(std::shared_ptr<const Weight> weight, cache.Uploaded(constants[i]));
      buffers_[i].weight = weight->tensor;
      return Weights{std::move(weight)};
    }
    Task& task = tasks_[i - buffers_.size()];
    absl::StatusOr<Weights> packed = cache.Packed(*task.plan, task.packed_from);
    if (!packed.ok()) return WithContext(NodeName(task.name), packed.status());
    for (size_t j = 0; j < packed->size(); ++j)
      task.packed.emplace(task.plan->packings().results[j].temporary, (*packed)[j]->tensor);
    return packed;
  };
  // Each thread holds an unpacked constant, on the host and on the device, while it works.
  constexpr size_t kMostThreads = 4;
  std::vector<absl::StatusOr<Weights>> results(buffers_.size() + tasks_.size());
  ParallelFor(results.size(),
              cache.context().info().thread_unsafe ? 1 : std::min(CoreCount(), kMostThreads),
              [&](size_t i, size_t /*thread*/) { results[i] = load(i); });
  for (const absl::StatusOr<Weights>& result : results) {
    TESSERA_RETURN_IF_ERROR(result.status());
    weights_.insert(weights_.end(), result->begin(), result->end());
  }
  return absl::OkStatus();
}

const std::string& Specialization::dot() const {
  const std::lock_guard lock(mutex_);
  if (dot_.empty()) dot_ = FormatDot(optimized_);
  return dot_;
}

absl::StatusOr<std::shared_ptr<const Specialization>> Specialization::InF32() const {
  const std::lock_guard lock(mutex_);
  if (in_f32_ != nullptr) return in_f32_;
  TESSERA_ASSIGN_OR_RETURN(Graph graph, ComputeInF32(*source_, &compiler_->constants));
  std::shared_ptr<Specialization> result(new Specialization(compiler_));
  TESSERA_RETURN_IF_ERROR(
      WithContext("f16 overflowed, and in f32", result->Build(std::move(graph), /*f16=*/false)));
  return in_f32_ = std::move(result);
}

void Specialization::ReleaseConstants() {
  dot();
  optimized_ = {};
  weights_.clear();
}

}  // namespace tessera::graph
