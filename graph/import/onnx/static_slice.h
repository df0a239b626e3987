// Finds the variables whose data an import needs. In one `whole` segment, that is all that they
// depend on. Otherwise a value of kData is an earlier segment's business.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_STATIC_SLICE_H_
#define TESSERA_GRAPH_IMPORT_ONNX_STATIC_SLICE_H_

#include <algorithm>
#include <ranges>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "graph/import/onnx/dataflow.h"

namespace tessera::graph::onnx::dataflow {

using Variables = absl::flat_hash_set<VariableId>;

class StaticSlice {
 public:
  StaticSlice(const Dataflow& graph, bool whole) : graph_(graph), whole_(whole) {
    Grow(graph.main.steps);
  }

  bool Evaluates(VariableId id) const {
    return needed_.contains(id) && (whole_ || graph_.variables[id].level != Level::kData);
  }

  // Adds those that the step itself needs.
  void AddOperands(const Step& step, Variables& to) const {
    for (const size_t i : step.static_inputs) to.insert(step.inputs[i]);
    for (size_t k = 0; k < step.outputs.size(); ++k) {
      if (!Evaluates(step.outputs[k])) continue;
      for (const Block& body : step.bodies) to.insert(body.outputs[k]);
    }
    if (std::ranges::none_of(step.outputs, [&](VariableId id) { return Evaluates(id); })) return;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (ReadsData(step, i) && step.inputs[i] != kLeftOut) to.insert(step.inputs[i]);
    }
  }

 private:
  void Grow(const std::vector<StepId>& steps) {
    for (const StepId id : std::views::reverse(steps)) {
      const Step& step = graph_.steps[id];
      if (step.interpreted) {
        AddChoices(step);
      } else {
        AddOperands(step, needed_);
      }
      for (const Block& body : step.bodies) Grow(body.steps);
    }
  }

  // The interpreter reads a number without a wait if the import has computed it.
  void AddChoices(const Step& step) {
    std::vector<VariableId> choices;
    for (const size_t i : step.translator->static_inputs) {
      if (i < step.inputs.size()) choices.push_back(step.inputs[i]);
    }
    if (step.translator->instruction == flow::Instruction::Kind::kLoop)
      choices.push_back(step.bodies[0].outputs[0]);
    for (const VariableId id : choices) {
      if (id != kLeftOut && graph_.variables[id].level <= Level::kSetting) needed_.insert(id);
    }
  }

  const Dataflow& graph_;
  bool whole_;
  Variables needed_;
};

}  // namespace tessera::graph::onnx::dataflow

#endif  // TESSERA_GRAPH_IMPORT_ONNX_STATIC_SLICE_H_
