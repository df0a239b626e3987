#include "graph/ir/graph.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/ir/inference.h"
#include "graph/ir/views.h"

namespace tessera::graph {
namespace {

absl::Status CheckId(const Graph& graph, ValueId id) {
  if (static_cast<size_t>(id) < graph.values().size()) return absl::OkStatus();
  return InvalidArgument("the graph has no value ", static_cast<int>(id));
}

}  // namespace

ValueId Graph::AddValue(Value value) {
  producers_.push_back(-1);
  values_.push_back(std::move(value));
  return static_cast<ValueId>(values_.size() - 1);
}

absl::StatusOr<ValueId> Graph::AddInput(const std::string& name, const TensorInfo& info) {
  if (inputs_.contains(name)) return InvalidArgument("two inputs are named ", Quote(name));
  const TensorInfo logical = Logical(info);
  TESSERA_RETURN_IF_ERROR(WithContext(absl::StrCat("input ", Quote(name)), logical.Validate()));
  return inputs_[name] = AddValue({name, logical});
}

ValueId Graph::AddConstant(const std::string& name, std::shared_ptr<const HostTensor> data,
                           const Quantization& quantization) {
  TensorInfo info = data->info();
  info.quantization = quantization;
  return AddValue({name, std::move(info), std::move(data)});
}

absl::StatusOr<ValueIds> Graph::Add(const std::string& name, const Operator& op,
                                    const ValueIds& inputs, const TensorInfos& outputs) {
  InferenceCache inferences;
  return AddThrough(inferences, name, op, inputs, outputs);
}

absl::StatusOr<ValueIds> Graph::AddThrough(InferenceCache& inferences, const std::string& name,
                                           const Operator& op, const ValueIds& inputs,
                                           const TensorInfos& outputs) {
  for (const auto& [slot, id] : inputs) TESSERA_RETURN_IF_ERROR(CheckId(*this, id));
  TESSERA_ASSIGN_OR_RETURN(const Inference* inferred,
                           inferences.Infer(op, Borrow(*this, inputs), Borrow(outputs)));
  Node node = {name, inferred->op, inputs};
  for (const auto& [slot, info] : inferred->outputs) {
    node.outputs[slot] = AddValue({OutputName(node.name, slot), info});
    producers_.back() = static_cast<int>(nodes_.size());
  }
  return nodes_.emplace_back(std::move(node)).outputs;
}

absl::StatusOr<ValueId> Graph::WithQuantization(ValueId value, const Quantization& quantization) {
  TESSERA_RETURN_IF_ERROR(CheckId(*this, value));
  Value relabelled = this->value(value);
  if (relabelled.info.quantization == quantization) return value;
  relabelled.info.quantization = quantization;
  TESSERA_RETURN_IF_ERROR(relabelled.info.Validate());
  if (relabelled.constant != nullptr) return AddValue(std::move(relabelled));
  TESSERA_ASSIGN_OR_RETURN(const ValueIds outputs, Add(relabelled.name, Relabel(), {{"src", value}},
                                                       {{"dst", relabelled.info}}));
  return outputs.at("dst");
}

absl::Status Graph::AddOutput(const std::string& name, ValueId value) {
  TESSERA_RETURN_IF_ERROR(CheckId(*this, value));
  if (outputs_.try_emplace(name, value).second) return absl::OkStatus();
  return InvalidArgument("two outputs are named ", Quote(name));
}

TensorInfos Graph::InfosOf(const ValueIds& ids) const {
  TensorInfos infos;
  for (const auto& [name, id] : ids) infos.emplace_hint(infos.end(), name, value(id).info);
  return infos;
}

bool Graph::HasType(DataType type) const {
  return std::ranges::any_of(values_, [&](const Value& value) { return value.info.dtype == type; });
}

std::vector<const Node*> Graph::NodesFor(const ValueIds& wanted) const {
  // It visits no other node, since an importer asks about many small parts of a large graph.
  absl::flat_hash_set<int> seen = {-1};
  std::vector<const Node*> nodes;
  const auto need = [&](const ValueIds& ids) {
    for (const auto& [name, id] : ids) {
      const int producer = producers_[static_cast<size_t>(id)];
      if (seen.insert(producer).second) nodes.push_back(&nodes_[producer]);
    }
  };
  need(wanted);
  for (size_t done = 0; done < nodes.size();) need(nodes[done++]->inputs);
  std::ranges::sort(nodes);
  return nodes;
}

}  // namespace tessera::graph
