// Binding-time analysis: finds what each value depends on, and from that where the model is cut.

#include <algorithm>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/math.h"
#include "graph/import/folding_graph.h"
#include "graph/import/onnx/dataflow.h"

namespace tessera::graph::onnx::dataflow {
namespace {

using Kind = flow::Instruction::Kind;

// A list of pads is the longest that decides a shape.
constexpr int64_t kMostParameterElements = int64_t{2} * kMaxRank;

bool Lists(const std::vector<size_t>& indices, size_t index) {
  return std::ranges::count(indices, index) > 0;
}

// A small input may be a part of a cache's key. An open list of integers that is never computed
// with is taken for a shape.
Level LevelOfInput(const Port& port, bool computed_with) {
  if (!port.shape) return Level::kData;
  const bool whole_numbers = !IsFloat(port.dtype);
  int64_t elements = 1;
  for (const Dimension& dimension : *port.shape) {
    if (dimension.size < 0) {
      const bool is_list = port.shape->size() == 1 && whole_numbers && !computed_with;
      return is_list ? Level::kParameter : Level::kData;
    }
    elements = SaturatingMultiply(elements, dimension.size);
  }
  if (elements > kMostParameterElements) return Level::kData;
  if (computed_with) return whole_numbers ? Level::kParameter : Level::kData;
  return whole_numbers ? Level::kSetting : Level::kParameter;
}

// Appends bytes that tell this value from any other of its type. Returns whether it could.
template <typename T>
bool AppendToForm(const T& value, std::string& form) {
  if constexpr (std::is_arithmetic_v<T>) {
    form.append(reinterpret_cast<const char*>(&value), sizeof(value));
    return true;
  } else if constexpr (std::is_same_v<T, SharedTensor>) {
    const std::optional<std::string> key = ContentKey(*value);
    return key && AppendToForm(*key, form);
  } else if constexpr (std::ranges::range<T>) {
    return AppendToForm(value.size(), form) &&
           std::ranges::all_of(value, [&](const auto& item) { return AppendToForm(item, form); });
  } else {
    return false;
  }
}

class Scheduler {
 public:
  explicit Scheduler(Dataflow& graph) : graph_(graph), facts_(graph.variables.size()) {}

  void Run() {
    for (Variable& variable : graph_.variables) {
      if (variable.constant == nullptr) continue;
      variable.level = Level::kConstant;
      variable.host_stage = variable.is_input ? 1 : 0;
    }
    for (const VariableId output : graph_.main.outputs) facts_[output].computed_with = true;
    FindUses(graph_.main);
    std::map<absl::string_view, const Port*> ports;
    for (const Port& port : graph_.model->inputs) ports[port.name] = &port;
    for (const VariableId id : graph_.main.inputs) {
      Variable& input = graph_.variables[id];
      if (input.constant == nullptr && ports.contains(input.name))
        input.level = LevelOfInput(*ports.at(input.name), facts_[id].computed_with);
    }
    ScheduleBlock(graph_.main);
  }

 private:
  struct Facts {
    const Block* block = nullptr;  // That defines it.
    bool computed_with = false;  // Its elements reach an output other than as a shape or a choice.
    bool read = false;           // It is a static input somewhere, and so is small.
    bool from_host = false;      // If it is a sequence, the interpreter holds it.
  };

  struct Scope {
    const Block* block = nullptr;
    bool one_segment = true;
    std::vector<VariableId> static_captures;  // Those of kData.
  };

  void FindUses(const Block& block) {
    for (const StepId id : std::views::reverse(block.steps)) {
      const Step& step = graph_.steps[id];
      const bool computes = step.translator->instruction == Kind::kLoop ||
                            std::ranges::any_of(step.outputs, [&](VariableId output) {
                              return output != kLeftOut && facts_[output].computed_with;
                            });
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        if (step.inputs[i] == kLeftOut) continue;
        Facts& input = facts_[step.inputs[i]];
        if (Lists(step.translator->static_inputs, i) && !step.translator->allows_dynamic) {
          input.read |= graph_.variables[step.inputs[i]].is_input;
        } else if (ReadsData(step, i) && step.translator->instruction != Kind::kIf) {
          input.computed_with |= computes;
        }
      }
      for (const Block& body : step.bodies) {
        for (const VariableId output : body.outputs) facts_[output].computed_with |= computes;
        FindUses(body);
      }
    }
  }

  Scope ScheduleBlock(const Block& block) {
    Scope scope = {.block = &block};
    for (const VariableId input : block.inputs) {
      facts_[input].block = &block;
      facts_[input].from_host = &block != &graph_.main;
    }
    for (const StepId id : block.steps) {
      Step& step = graph_.steps[id];
      ScheduleStep(step, scope);
      scope.one_segment &= !step.interpreted && step.stage == 0;
      for (const VariableId output : step.outputs) {
        if (output == kLeftOut) continue;
        facts_[output].block = &block;
        facts_[output].from_host |= step.interpreted;
        graph_.variables[output].stage = step.stage;
        graph_.variables[output].host_stage = step.stage + (step.interpreted ? 0 : 1);
        if (!step.inlined()) graph_.variables[output].level = step.level;
      }
    }
    return scope;
  }

  Level LevelOf(VariableId id) const {
    return id == kLeftOut ? Level::kConstant : graph_.variables[id].level;
  }

  bool IsLocal(VariableId id, const Scope& scope) const {
    return id != kLeftOut && facts_[id].block == scope.block;
  }

  // Moves the step to a segment that can have the variable as a static input.
  void Await(VariableId id, Step& step, Scope& scope) {
    if (LevelOf(id) != Level::kData) return;
    facts_[id].read = true;
    if (IsLocal(id, scope)) {
      step.stage = std::max(step.stage, graph_.variables[id].host_stage);
    } else {
      scope.static_captures.push_back(id);
    }
  }

  void ScheduleStep(Step& step, Scope& scope) {
    if (step.translator->instruction == Kind::kLoop)
      graph_.variables[step.bodies[0].inputs[0]].level = Level::kParameter;
    std::vector<Scope> bodies;
    for (const Block& body : step.bodies) bodies.push_back(ScheduleBlock(body));
    step.interpreted = NeedsInterpreter(step, bodies);
    for (const auto* operands : {&step.inputs, &step.captures}) {
      for (const VariableId id : *operands) {
        if (id == kLeftOut) continue;
        const Variable& operand = graph_.variables[id];
        // Each segment that needs a constant computes it, in whichever block it was defined.
        const bool constant = operand.level == Level::kConstant;
        if (constant ? operands == &step.captures : !IsLocal(id, scope)) continue;
        step.stage = std::max(step.stage, step.interpreted ? operand.host_stage : operand.stage);
      }
    }
    if (step.interpreted) return;
    if (step.inlined()) return InlineIf(step, bodies, scope);
    for (const size_t i : step.translator->static_inputs) {
      if (i >= step.inputs.size() || step.inputs[i] == kLeftOut) continue;
      const Variable& input = graph_.variables[step.inputs[i]];
      if (step.translator->allows_dynamic && input.level > Level::kShapes && !input.is_input)
        continue;
      step.static_inputs.push_back(i);
      Await(step.inputs[i], step, scope);
    }
    step.level = ResultLevel(step, scope);
    if (step.level == Level::kData) return;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (ReadsData(step, i)) Await(step.inputs[i], step, scope);
    }
    step.form = FormOf(step);
  }

  bool NeedsInterpreter(const Step& step, const std::vector<Scope>& bodies) const {
    const std::optional<Kind> kind = step.translator->instruction;
    if (!kind) return false;
    if (kind == Kind::kLoop || kind == Kind::kAtOrSame) return true;
    if (kind == Kind::kIf)
      return LevelOf(step.inputs[0]) > Level::kSetting ||
             !std::ranges::all_of(bodies, &Scope::one_segment);
    // In a segment, each length of a growing sequence and each position would compile anew.
    if (step.inputs.empty() || step.inputs[0] == kLeftOut) return false;
    return facts_[step.inputs[0]].from_host ||
           std::ranges::any_of(step.translator->static_inputs, [&](size_t i) {
             return i < step.inputs.size() && LevelOf(step.inputs[i]) > Level::kSetting;
           });
  }

  void InlineIf(Step& step, const std::vector<Scope>& bodies, Scope& scope) {
    step.static_inputs = {0};
    for (const Scope& body : bodies) {
      for (const VariableId id : body.static_captures) Await(id, step, scope);
    }
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      if (step.outputs[i] == kLeftOut) continue;
      Level level = std::max(Level::kShapes, LevelOf(step.inputs[0]));
      for (const Block& body : step.bodies) {
        level = std::max(level, LevelOf(body.outputs[i]));
        facts_[step.outputs[i]].from_host |= facts_[body.outputs[i]].from_host;
      }
      graph_.variables[step.outputs[i]].level = level;
    }
  }

  Level ResultLevel(const Step& step, const Scope& scope) const {
    if (step.translator->random || step.translator->compound) return Level::kData;
    Level result = Level::kConstant;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const VariableId id = step.inputs[i];
      Level level = LevelOf(id);
      if (!ReadsData(step, i)) {
        level = std::min(level, Level::kShapes);
      } else if (level == Level::kData && facts_[id].read &&
                 (!IsLocal(id, scope) || graph_.variables[id].host_stage <= step.stage)) {
        level = Level::kParameter;
      }
      result = std::max(result, level);
    }
    // A count changes less often than what was counted, so it is the better key.
    const bool counts = step.translator->counted || step.translator->measures;
    return counts && result > Level::kShapes ? Level::kData : result;
  }

  std::optional<int> FormOf(const Step& step) {
    std::string form;
    AppendToForm(step.node->type, form);
    AppendToForm(step.node->opset.value_or(0), form);
    AppendToForm(step.static_inputs, form);
    AppendToForm(step.outputs.size(), form);
    for (const VariableId output : step.outputs) AppendToForm(output == kLeftOut, form);
    for (const auto& [name, value] : step.node->attributes) {
      AppendToForm(name, form);
      AppendToForm(value.index(), form);
      if (!std::visit([&](const auto& held) { return AppendToForm(held, form); }, value)) return {};
    }
    return forms_.try_emplace(std::move(form), static_cast<int>(forms_.size())).first->second;
  }

  Dataflow& graph_;
  std::vector<Facts> facts_;
  absl::flat_hash_map<std::string, int> forms_;
};

}  // namespace

bool ReadsData(const Step& step, size_t input) {
  return !step.translator->reads_only_shapes && !Lists(step.translator->type_inputs, input);
}

void Schedule(Dataflow& graph) { Scheduler(graph).Run(); }

}  // namespace tessera::graph::onnx::dataflow
