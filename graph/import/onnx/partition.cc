// From scheduled steps to a Program's segments and instructions.

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "core/status.h"
#include "graph/import/onnx/dataflow.h"
#include "graph/import/onnx/static_slice.h"

namespace tessera::graph::onnx::dataflow {
namespace {

Segment MakeSegment(const std::shared_ptr<const Dataflow>& graph, Part part) {
  Segment segment;
  for (const Part::Border& input : part.inputs) {
    if (input.is_static) segment.static_inputs.insert(input.name);
  }
  segment.import = [graph, part = std::move(part)](const TensorInfos& inputs,
                                                   const HostTensors& static_data,
                                                   const Evaluator& evaluator) {
    return ImportPart(*graph, part, inputs, static_data, evaluator);
  };
  return segment;
}

// A step for which the host must see a result in the middle of a run.
const Step* FindObstacle(const Dataflow& graph) {
  for (const StepId id : graph.main.steps) {
    const Step& step = graph.steps[id];
    if (step.interpreted) return &step;
    if (step.node->type == kTrimOperator && graph.variables[step.inputs[1]].level == Level::kData)
      return &step;
  }
  return nullptr;
}

Segment WholeSegment(const std::shared_ptr<const Dataflow>& graph) {
  if (const Step* obstacle = FindObstacle(*graph)) {
    const absl::Status refusal = absl::FailedPreconditionError(
        absl::StrCat(Describe(*obstacle->origin),
                     " needs the host during a run, so the model is not one graph: use Run"));
    return {.import = [refusal](const TensorInfos&, const HostTensors&,
                                const Evaluator&) -> absl::StatusOr<Graph> { return refusal; }};
  }
  const StaticSlice slice(*graph, /*whole=*/true);
  Part part = {.steps = graph->main.steps, .whole = true};
  for (const VariableId id : graph->main.inputs)
    part.inputs.push_back({graph->variables[id].name, id, slice.Evaluates(id)});
  for (size_t i = 0; i < graph->main.outputs.size(); ++i)
    part.outputs.push_back({graph->model->outputs[i].name, graph->main.outputs[i]});
  return MakeSegment(graph, std::move(part));
}

class Partitioner {
 public:
  Partitioner(const std::shared_ptr<const Dataflow>& graph, Program& program)
      : shared_(graph), graph_(*graph), slice_(*graph, /*whole=*/false), program_(program) {}

  flow::Block Emit(const Block& block) {
    std::vector<Stage> stages(1);
    Variables read;  // Outside the segment that computes it.
    for (const StepId id : block.steps) {
      const Step& step = graph_.steps[id];
      if (step.level == Level::kConstant) continue;
      stages.resize(std::max<size_t>(stages.size(), step.stage + 1));
      if (step.interpreted) {
        stages[step.stage].before.push_back(InstructionOf(step, stages[0]));
        read.insert(step.inputs.begin(), step.inputs.end());
        read.insert(step.captures.begin(), step.captures.end());
      } else {
        stages[step.stage].steps.push_back(id);
      }
    }
    flow::Block result = {.inputs = block.inputs};
    for (const VariableId id : block.outputs) result.outputs.push_back(RegisterOf(id, stages[0]));
    // From last to first, so that each segment knows which of its results are read.
    read.insert(result.outputs.begin(), result.outputs.end());
    for (Stage& stage : std::views::reverse(stages)) {
      flow::Instruction segment = SegmentOf(stage, read);
      read.insert(segment.inputs.begin(), segment.inputs.end());
      if (!segment.outputs.empty()) result.instructions.push_back(std::move(segment));
      for (flow::Instruction& instruction : std::views::reverse(stage.before))
        result.instructions.push_back(std::move(instruction));
    }
    std::ranges::reverse(result.instructions);
    return result;
  }

 private:
  struct Stage {
    std::vector<flow::Instruction> before;
    std::vector<StepId> steps;
    // Of the first stage alone: the constants that it computes for the interpreter.
    std::map<VariableId, flow::Register> constants;
  };

  // A constant has no register of its own, since each segment computes those that it needs.
  flow::Register RegisterOf(VariableId id, Stage& first) {
    if (id == kLeftOut || graph_.variables[id].level != Level::kConstant) return id;
    const Variable& variable = graph_.variables[id];
    if (variable.constant != nullptr && !variable.is_input) {
      program_.constants.emplace_back(program_.registers, variable.constant);
      return program_.registers++;
    }
    const auto [entry, is_new] = first.constants.try_emplace(id, program_.registers);
    if (is_new) ++program_.registers;
    return entry->second;
  }

  flow::Instruction InstructionOf(const Step& step, Stage& first) {
    flow::Instruction instruction = {.kind = step.translator->instruction.value(),
                                     .label = Describe(*step.origin),
                                     .outputs = step.outputs};
    for (const VariableId id : step.inputs) instruction.inputs.push_back(RegisterOf(id, first));
    for (const Block& body : step.bodies) instruction.bodies.push_back(Emit(body));
    if (instruction.kind != flow::Instruction::Kind::kLoop) return instruction;
    instruction.inputs.resize(std::max<size_t>(step.inputs.size(), 2), kLeftOut);
    const Model& body = *step.bodies[0].source;
    const auto one_element = [](const Port& port) {
      return port.shape && port.shape->size() == 1 ? Dims{1} : Dims();
    };
    instruction.counter_shape = one_element(body.inputs[0]);
    instruction.condition_shape = one_element(body.inputs[1]);
    for (const Port& port : std::span(body.outputs).subspan(body.inputs.size() - 1))
      instruction.scan_outputs.emplace_back(port);
    return instruction;
  }

  // Adds the steps that compute the constants which the part reads. Returns its inputs.
  std::set<VariableId> Complete(Part& part) const {
    std::vector<VariableId> pending;
    Variables seen = {kLeftOut};
    const auto add = [&](const Step& step) {
      pending.insert(pending.end(), step.inputs.begin(), step.inputs.end());
      pending.insert(pending.end(), step.captures.begin(), step.captures.end());
      seen.insert(step.outputs.begin(), step.outputs.end());
    };
    for (const StepId id : part.steps) add(graph_.steps[id]);
    for (const Part::Border& output : part.outputs) pending.push_back(output.variable);
    std::set<VariableId> inputs;
    while (!pending.empty()) {
      const VariableId id = pending.back();
      pending.pop_back();
      if (!seen.insert(id).second) continue;
      const Variable& variable = graph_.variables[id];
      if (variable.level != Level::kConstant || variable.is_input) {
        inputs.insert(id);
      } else if (variable.producer) {
        part.steps.push_back(*variable.producer);
        add(graph_.steps[*variable.producer]);
      }
    }
    std::ranges::sort(part.steps);
    return inputs;
  }

  void AddStaticOperands(const std::vector<StepId>& steps, Variables& to) const {
    for (const StepId id : steps) {
      slice_.AddOperands(graph_.steps[id], to);
      for (const Block& body : graph_.steps[id].bodies) AddStaticOperands(body.steps, to);
    }
  }

  flow::Instruction SegmentOf(const Stage& stage, const Variables& read) const {
    flow::Instruction instruction;
    Part part = {.steps = stage.steps};
    Variables statics;
    // The number keeps apart values of different subgraphs, and the elements of sequences.
    const auto name = [&](VariableId id) {
      return absl::StrCat(id, ":", graph_.variables[id].name);
    };
    const auto give = [&](VariableId id, flow::Register to) {
      if (slice_.Evaluates(id)) statics.insert(id);
      part.outputs.push_back({name(id), id, slice_.Evaluates(id)});
      instruction.output_names.push_back(name(id));
      instruction.outputs.push_back(to);
    };
    for (const StepId step : stage.steps) {
      for (const VariableId id : graph_.steps[step].outputs) {
        if (id != kLeftOut && read.contains(id)) give(id, id);
      }
    }
    for (const auto& [id, to] : stage.constants) give(id, to);
    const std::set<VariableId> inputs = Complete(part);
    AddStaticOperands(part.steps, statics);
    for (const VariableId id : inputs) {
      part.inputs.push_back({name(id), id, statics.contains(id)});
      instruction.input_names.push_back(name(id));
      instruction.inputs.push_back(id);
    }
    instruction.segment = MakeSegment(shared_, std::move(part));
    return instruction;
  }

  const std::shared_ptr<const Dataflow>& shared_;
  const Dataflow& graph_;
  StaticSlice slice_;
  Program& program_;
};

}  // namespace

Program Partition(const std::shared_ptr<const Dataflow>& graph) {
  Program program = {.whole = WholeSegment(graph)};
  if (std::ranges::none_of(graph->main.steps, [&](StepId id) {
        return graph->steps[id].interpreted || graph->steps[id].stage > 0;
      }))
    return program;
  program.registers = static_cast<int>(graph->variables.size());
  program.outputs = graph->model->outputs;
  for (const VariableId id : graph->main.inputs)
    program.inputs.push_back(graph->variables[id].name);
  program.main = Partitioner(graph, program).Emit(graph->main);
  flow::PlanReleases(*program.main);
  return program;
}

}  // namespace tessera::graph::onnx::dataflow
