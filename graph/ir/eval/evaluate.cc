#include "graph/ir/eval/evaluate.h"

#include <optional>
#include <utility>
#include <vector>

#include "core/status.h"
#include "core/text.h"
#include "graph/ir/views.h"

namespace tessera::graph {
namespace {

// Evaluates a node whose outputs are all views. For any other it returns nothing. A broadcast is
// left to the evaluator, which can check that the result fits in memory.
SharedTensors EvaluateViews(const Computation& node, const SharedTensors& inputs) {
  if (!MayBeView(node.op)) return {};
  const SharedTensor& src = inputs.at("src");
  SharedTensors outputs;
  for (const auto& [slot, info] : node.tensors) {
    if (slot == "src") continue;
    const std::optional<TensorInfo> view = ViewOf(node.op, src->info(), slot, info);
    if (!view || view->elements() > src->elements()) return {};
    const bool same = view->shape == src->shape() && view->dense();
    outputs[slot] =
        same ? node.inputs.at("src") : std::make_shared<const HostTensor>(CopyOfView(*src, *view));
  }
  return outputs;
}

// A tensor in several slots is loaded once.
absl::StatusOr<SharedTensors> LoadAll(const SharedTensors& tensors) {
  SharedTensors loaded = tensors;
  for (const auto& [slot, tensor] : tensors) {
    if (!loaded.at(slot)->has_loader()) continue;
    TESSERA_ASSIGN_OR_RETURN(const SharedTensor data, HostTensor::Load(tensor));
    for (auto& [other, entry] : loaded) {
      if (entry == tensor) entry = data;
    }
  }
  return loaded;
}

}  // namespace

absl::StatusOr<SharedTensors> Evaluate(const Computation& node, const Evaluator& evaluator) {
  TESSERA_ASSIGN_OR_RETURN(const SharedTensors inputs, LoadAll(node.inputs));
  SharedTensors outputs = EvaluateViews(node, inputs);
  if (!outputs.empty()) return outputs;
  TESSERA_ASSIGN_OR_RETURN(const Problem problem, Problem::Create(node.op, node.tensors));
  HostTensors data;
  for (const auto& [slot, tensor] : inputs) {
    data.emplace(slot, tensor->elements() == 0
                           ? *tensor
                           : HostTensor::Borrowed(tensor->dtype(), tensor->shape(),
                                                  {tensor, tensor->bytes().data()}));
  }
  absl::StatusOr<HostTensors> results = evaluator(problem, data);
  if (!results.ok()) return WithContext(absl::StrCat("node ", Quote(node.name)), results.status());
  for (const auto& [slot, info] : node.tensors) {
    if (inputs.contains(slot)) continue;
    if (!results->contains(slot))
      return InvalidArgument("the evaluator gave no ", slot, " for ", node.op.name());
    outputs[slot] = std::make_shared<const HostTensor>(std::move(results->at(slot)));
  }
  return outputs;
}

absl::StatusOr<SharedTensors> EvaluateNode(const Graph& graph, const Node& node,
                                           const SharedTensors& inputs,
                                           const Evaluator& evaluator) {
  TensorInfos infos = graph.InfosOf(node.inputs);
  infos.merge(graph.InfosOf(node.outputs));
  return Evaluate({node.name, node.op, std::move(infos), inputs}, evaluator);
}

absl::StatusOr<SharedTensors> EvaluateValues(const Graph& graph, const ValueIds& wanted,
                                             const HostTensors& inputs,
                                             const Evaluator& evaluator) {
  const std::vector<const Node*> nodes = graph.NodesFor(wanted);
  std::map<ValueId, int> readers;
  for (const auto& [name, id] : wanted) ++readers[id];
  for (const Node* node : nodes) {
    for (const auto& [slot, id] : node->inputs) ++readers[id];
  }

  std::map<ValueId, std::shared_ptr<const HostTensor>> known;
  for (const auto& [name, id] : graph.inputs()) {
    if (!readers.contains(id)) continue;
    if (!inputs.contains(name)) {
      return absl::FailedPreconditionError(
          absl::StrCat("the data of the input ", Quote(name), " is needed, but not known"));
    }
    known[id] = std::make_shared<const HostTensor>(inputs.at(name));
  }
  // A value is freed once its last reader has it.
  const auto take = [&](const ValueIds& ids) {
    SharedTensors tensors;
    for (const auto& [name, id] : ids) {
      tensors[name] = known.contains(id) ? known.at(id) : graph.value(id).constant;
      if (--readers.at(id) == 0) known.erase(id);
    }
    return tensors;
  };
  for (const Node* node : nodes) {
    TESSERA_ASSIGN_OR_RETURN(const SharedTensors outputs,
                             EvaluateNode(graph, *node, take(node->inputs), evaluator));
    for (const auto& [slot, id] : node->outputs) known[id] = outputs.at(slot);
  }
  return LoadAll(take(wanted));
}

absl::StatusOr<HostTensor> Evaluate(const Graph& graph, ValueId value, const Evaluator& evaluator) {
  TESSERA_ASSIGN_OR_RETURN(const SharedTensors values,
                           EvaluateValues(graph, {{"", value}}, {}, evaluator));
  return *values.at("");
}

}  // namespace tessera::graph
