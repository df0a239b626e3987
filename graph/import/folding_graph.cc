#include "graph/import/folding_graph.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/ops/conversion.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/ir/eval/host_evaluator.h"

namespace tessera::graph {
namespace {

// Enough for any list of sizes, axes or pads.
constexpr int64_t kMostFoldedElements = 64;
// Large enough for an attention mask, which models sum to get a sequence's length.
constexpr int64_t kMostHostElements = int64_t{1} << 20;

// The passes must see quantization, and f16 arithmetic, which they may move to f32.
bool MayFold(const TensorInfo& info) {
  return info.elements() <= kMostFoldedElements && info.dtype != DataType::kF16 &&
         info.quantization == Quantization();
}

}  // namespace

std::optional<std::string> ContentKey(const HostTensor& data) {
  if (data.elements() > kMostFoldedElements || data.has_loader()) return std::nullopt;
  std::string key = {static_cast<char>(data.dtype()), static_cast<char>(data.shape().size())};
  for (const std::span<const std::byte> part :
       {std::as_bytes(std::span(data.shape())), data.bytes()})
    key.append(reinterpret_cast<const char*>(part.data()), part.size());
  return key;
}

FoldingGraph::FoldingGraph(const Evaluator& fallback)
    : evaluator_(HostEvaluator(kMostHostElements, fallback)) {}

ValueId FoldingGraph::AddConstant(const std::string& name, SharedTensor data) {
  std::optional<std::string> key = ContentKey(*data);
  if (!key) return graph_.AddConstant(name, std::move(data));
  const auto [entry, is_new] = small_constants_.try_emplace(*std::move(key));
  if (is_new) entry->second = graph_.AddConstant(name, std::move(data));
  return entry->second;
}

absl::StatusOr<ValueIds> FoldingGraph::Add(const std::string& name, const Operator& op,
                                           const ValueIds& inputs, const TensorInfos& outputs) {
  if (std::optional<ValueIds> folded = Fold(name, op, inputs, outputs)) return *std::move(folded);
  return graph_.AddThrough(inferences_, name, op, inputs, outputs);
}

// Whatever fails here is left to the graph or the run, which report it.
std::optional<ValueIds> FoldingGraph::Fold(const std::string& name, const Operator& op,
                                           const ValueIds& inputs, const TensorInfos& outputs) {
  for (const auto& [slot, id] : inputs) {
    if (graph_.value(id).constant == nullptr || !MayFold(graph_.value(id).info)) return {};
  }
  if (op.As<Quantize>() != nullptr || op.As<Dequantize>() != nullptr) return {};
  const absl::StatusOr<const Inference*> inferred =
      inferences_.Infer(op, Borrow(graph_, inputs), Borrow(outputs));
  if (!inferred.ok()) return {};
  Computation node = {"", (*inferred)->op, graph_.InfosOf(inputs)};
  for (const auto& [slot, id] : inputs) node.inputs[slot] = graph_.value(id).constant;
  for (const auto& [slot, info] : (*inferred)->outputs) {
    if (!MayFold(info)) return {};
    node.tensors[slot] = info;
  }
  static const Evaluator kHostOnly = HostEvaluator(
      kMostFoldedElements, [](const Problem&, const HostTensors&) { return Unimplemented(""); });
  const absl::StatusOr<SharedTensors> computed = graph::Evaluate(node, kHostOnly);
  if (!computed.ok()) return {};
  ValueIds results;
  for (const auto& [slot, data] : *computed) results[slot] = AddConstant(name, data);
  return results;
}

absl::StatusOr<std::vector<size_t>> FoldingGraph::PendingNodes(ValueId value) {
  for (; indexed_ < graph_.nodes().size(); ++indexed_) {
    for (const auto& [slot, id] : graph_.nodes()[indexed_].outputs) producers_[id] = indexed_;
  }
  absl::flat_hash_set<size_t> pending;
  for (std::vector<ValueId> stack = {value}; !stack.empty();) {
    const ValueId next = stack.back();
    stack.pop_back();
    if (graph_.value(next).constant != nullptr || computed_.contains(next)) continue;
    if (!producers_.contains(next)) {
      return absl::FailedPreconditionError(absl::StrCat(
          "the data of the input ", Quote(graph_.value(next).name), " is needed, but not known"));
    }
    if (!pending.insert(producers_.at(next)).second) continue;
    for (const auto& [slot, id] : graph_.nodes()[producers_.at(next)].inputs) stack.push_back(id);
  }
  std::vector<size_t> nodes(pending.begin(), pending.end());
  std::ranges::sort(nodes);
  return nodes;
}

absl::StatusOr<ValueId> FoldingGraph::Evaluate(ValueId value) {
  value = Simplest(value);
  if (graph_.value(value).constant != nullptr) return value;
  TESSERA_ASSIGN_OR_RETURN(const std::vector<size_t> pending, PendingNodes(value));
  for (const size_t index : pending) {
    const Node& node = graph_.nodes()[index];
    SharedTensors inputs;
    for (const auto& [slot, id] : node.inputs) {
      const SharedTensor& constant = graph_.value(id).constant;
      TESSERA_ASSIGN_OR_RETURN(inputs[slot],
                               HostTensor::Load(constant ? constant : computed_.at(id)));
    }
    TESSERA_ASSIGN_OR_RETURN(const SharedTensors outputs,
                             EvaluateNode(graph_, node, inputs, evaluator_));
    for (const auto& [slot, id] : node.outputs) computed_[id] = outputs.at(slot);
  }
  const ValueId constant = AddConstant(std::string(graph_.value(value).name), computed_.at(value));
  return evaluated_[value] = constant;
}

ValueId FoldingGraph::Simplest(ValueId value) const {
  const auto found = evaluated_.find(value);
  return found == evaluated_.end() ? value : found->second;
}

}  // namespace tessera::graph
