// From a model's names to a Dataflow's numbers.

#include <algorithm>
#include <bit>
#include <random>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/import/folding_graph.h"
#include "graph/import/onnx/dataflow.h"

namespace tessera::graph::onnx::dataflow {
namespace {

// Null unless the node is a plain Constant. Any other is left to its translator.
SharedTensor TensorOfConstant(const Node& node) {
  if (node.type != "Constant" || node.attributes.size() != 1 || node.outputs.size() != 1) return {};
  const auto& [name, value] = *node.attributes.begin();
  const auto* tensor = std::get_if<SharedTensor>(&value);
  return tensor != nullptr && (name == "value" || name == "sparse_value") ? *tensor : nullptr;
}

class Resolver {
 public:
  explicit Resolver(Dataflow& graph) : graph_(graph) {}

  absl::StatusOr<Block> ResolveBlock(const Model& source, bool is_loop_body = false) {
    const bool outermost = scopes_.empty();
    scopes_.emplace_back();
    Block block = {.source = &source};
    for (const std::vector<Port>* ports : {&source.inputs, &source.optional_inputs}) {
      for (const Port& port : *ports) {
        if (outermost && scopes_.back().contains(port.name)) continue;
        block.inputs.push_back(Bind(port.name, Add({.name = port.name, .is_input = outermost})));
      }
    }
    if (is_loop_body) varying_.insert(block.inputs.begin(), block.inputs.end());
    loop_depth_ += is_loop_body ? 1 : 0;
    for (const auto& [name, data] : source.initializers) {
      if (scopes_.back().contains(name)) {
        graph_.variables[scopes_.back().at(name)].constant = data;
      } else {
        Bind(name, AddConstant(name, data));
      }
    }
    for (const Node& node : source.nodes) TESSERA_RETURN_IF_ERROR(AddNode(node, node, block));
    for (const Port& port : source.outputs) {
      TESSERA_ASSIGN_OR_RETURN(block.outputs.emplace_back(), Find(port.name));
    }
    loop_depth_ -= is_loop_body ? 1 : 0;
    scopes_.pop_back();
    return block;
  }

 private:
  VariableId Add(Variable variable) {
    graph_.variables.push_back(std::move(variable));
    return static_cast<VariableId>(graph_.variables.size() - 1);
  }

  VariableId AddConstant(const std::string& name, const SharedTensor& data) {
    std::optional<std::string> key = ContentKey(*data);
    if (!key) return Add({.name = name, .constant = data});
    const auto [entry, is_new] = small_constants_.try_emplace(*std::move(key));
    if (is_new) entry->second = Add({.name = name, .constant = data});
    return entry->second;
  }

  VariableId Bind(const std::string& name, VariableId id) { return scopes_.back()[name] = id; }

  absl::StatusOr<VariableId> Find(const std::string& name) const {
    for (const auto& scope : std::views::reverse(scopes_)) {
      if (const auto found = scope.find(name); found != scope.end()) return found->second;
    }
    return InvalidArgument("the value ", Quote(name), " is never defined");
  }

  absl::Status AddNode(const Node& node, const Node& origin, Block& block) {
    const absl::Status status = TryNode(node, origin, block);
    return status.ok() || &node != &origin ? status : WithContext(Describe(node), status);
  }

  absl::Status TryNode(const Node& node, const Node& origin, Block& block) {
    if (const SharedTensor data = TensorOfConstant(node)) {
      Bind(node.outputs[0], AddConstant(node.outputs[0], data));
      return absl::OkStatus();
    }
    const auto found = AllTranslators().find(node.type);
    if (found == AllTranslators().end()) return Unimplemented("the operator is not supported");
    if (found->second.random && !node.attributes.contains("seed")) {
      // It is drawn once, so that every import of the node has the same.
      Node& seeded = graph_.expansions.emplace_back(node);
      seeded.attributes["seed"] = std::bit_cast<float>(std::random_device()());
      return TryNode(seeded, origin, block);
    }
    Step step = {.node = &node, .origin = &origin, .translator = &found->second};
    for (const std::string& name : node.inputs) {
      TESSERA_ASSIGN_OR_RETURN(step.inputs.emplace_back(), name.empty() ? kLeftOut : Find(name));
    }
    if (node.type == "Identity" && node.attributes.empty() && node.outputs.size() == 1 &&
        step.inputs.size() == 1 && step.inputs[0] != kLeftOut) {
      Bind(node.outputs[0], step.inputs[0]);
      return absl::OkStatus();
    }
    if (IsLowered(step)) {
      FoldingGraph unused(nullptr);
      Translation translation(unused, node, graph_.model->opset);
      Lowered lowered = step.translator->lower(translation);
      TESSERA_RETURN_IF_ERROR(translation.CheckAttributes());
      for (Node& part : lowered.nodes) {
        TESSERA_RETURN_IF_ERROR(
            AddNode(graph_.expansions.emplace_back(std::move(part)), origin, block));
      }
      if (!lowered.nodes.empty()) return absl::OkStatus();
      const bool is_loop = step.translator->instruction == flow::Instruction::Kind::kLoop;
      for (const Subgraph& body : lowered.bodies) {
        TESSERA_ASSIGN_OR_RETURN(step.bodies.emplace_back(), ResolveBlock(*body, is_loop));
      }
    }
    if (step.translator->counted) {
      AddCountedStep(std::move(step), block);
    } else {
      AddStep(std::move(step), block);
    }
    return absl::OkStatus();
  }

  bool IsLowered(const Step& step) const {
    const std::optional<size_t> input = step.translator->lowered_if_varies;
    if (!input) return step.translator->lower != nullptr;
    return *input < step.inputs.size() && varying_.contains(step.inputs[*input]);
  }

  // It is a guess, on which only speed depends.
  bool Varies(const Step& step) const {
    if (!step.bodies.empty()) return loop_depth_ > 0;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (ReadsData(step, i) && varying_.contains(step.inputs[i])) return true;
    }
    return false;
  }

  void AddStep(Step step, Block& block) {
    for (const std::string& name : step.node->outputs)
      step.outputs.push_back(name.empty() ? kLeftOut : Bind(name, Add({.name = name})));
    Append(std::move(step), block);
  }

  // The step gives the padded outputs, then their counts, and then their axes. A step for each
  // output trims it.
  void AddCountedStep(Step step, Block& block) {
    const std::vector<std::string>& names = step.node->outputs;
    for (const char* role : {" (padded)", " (count)", " (axis)"}) {
      for (const std::string& name : names)
        step.outputs.push_back(name.empty() ? kLeftOut : Add({.name = name + role}));
    }
    Append(step, block);
    for (size_t i = 0; i < names.size(); ++i) {
      if (names[i].empty()) continue;
      const Node& trim = graph_.expansions.emplace_back(
          Node{LabelOf(*step.node), kTrimOperator, {"padded", "count", "axis"}, {names[i]}});
      AddStep({.node = &trim,
               .origin = step.origin,
               .translator = &AllTranslators().at(kTrimOperator),
               .inputs = {step.outputs[i], step.outputs[names.size() + i],
                          step.outputs[2 * names.size() + i]}},
              block);
    }
  }

  void Append(Step step, Block& block) {
    const auto id = static_cast<StepId>(graph_.steps.size());
    const bool varies = Varies(step);
    for (const VariableId output : step.outputs) {
      if (output == kLeftOut) continue;
      graph_.variables[output].producer = id;
      if (varies) varying_.insert(output);
    }
    graph_.steps.push_back(std::move(step));
    block.steps.push_back(id);
  }

  Dataflow& graph_;
  std::vector<absl::flat_hash_map<std::string, VariableId>> scopes_;
  absl::flat_hash_map<std::string, VariableId> small_constants_;
  absl::flat_hash_set<VariableId> varying_;  // From one iteration of a loop to the next.
  int loop_depth_ = 0;
};

// Drops the steps that the block's outputs do not need, and returns its captures.
std::vector<VariableId> DropDeadSteps(Dataflow& graph, Block& block) {
  absl::flat_hash_set<VariableId> live(block.outputs.begin(), block.outputs.end());
  std::vector<StepId> kept;
  for (const StepId id : std::views::reverse(block.steps)) {
    Step& step = graph.steps[id];
    size_t used = 0;
    for (const VariableId output : step.outputs) used += live.erase(output);
    if (used == 0) continue;
    kept.push_back(id);
    for (Block& body : step.bodies)
      std::ranges::copy(DropDeadSteps(graph, body), std::back_inserter(step.captures));
    live.insert(step.inputs.begin(), step.inputs.end());
    live.insert(step.captures.begin(), step.captures.end());
    live.erase(kLeftOut);
  }
  block.steps.assign(kept.rbegin(), kept.rend());
  for (const VariableId input : block.inputs) live.erase(input);
  std::vector<VariableId> captures(live.begin(), live.end());
  std::ranges::sort(captures);
  return captures;
}

}  // namespace

absl::StatusOr<Dataflow> Resolve(std::shared_ptr<const Model> model) {
  Dataflow graph = {.model = std::move(model)};
  TESSERA_ASSIGN_OR_RETURN(graph.main, Resolver(graph).ResolveBlock(*graph.model));
  KeepPhasesFinite(graph);
  DropDeadSteps(graph, graph.main);
  return graph;
}

}  // namespace tessera::graph::onnx::dataflow
