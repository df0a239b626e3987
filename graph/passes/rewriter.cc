#include "graph/passes/rewriter.h"

#include <utility>
#include <vector>

#include "core/status.h"

namespace tessera::graph {

absl::StatusOr<Graph> Rewriter::Apply(const Graph& graph, Rule rule) {
  Rewriter rewriter(graph);
  const std::vector<const Node*> nodes = graph.NodesFor(graph.outputs());
  for (const Node* node : nodes) {
    for (const auto& [slot, id] : node->inputs) ++rewriter.use_counts_[id];
    for (const auto& [slot, id] : node->outputs) rewriter.producers_[id] = node;
  }
  for (const auto& [name, id] : graph.outputs()) ++rewriter.use_counts_[id];

  for (const auto& [name, id] : graph.inputs()) {
    TESSERA_ASSIGN_OR_RETURN(rewriter.mapped_[id], rewriter.to_.AddInput(name, rewriter.Info(id)));
  }
  for (const Node* node : nodes) {
    TESSERA_ASSIGN_OR_RETURN(const bool replaced, rule(rewriter, *node));
    if (replaced) continue;
    TESSERA_RETURN_IF_ERROR(
        rewriter.Emit(*node, node->name, node->op, rewriter.Mapped(node->inputs)));
  }
  for (const auto& [name, id] : graph.outputs()) {
    TESSERA_RETURN_IF_ERROR(rewriter.to_.AddOutput(name, rewriter.Mapped(id)));
  }
  return std::move(rewriter.to_);
}

const Node* Rewriter::Producer(ValueId id) const {
  return producers_.contains(id) ? producers_.at(id) : nullptr;
}

const Node* Rewriter::SingleUseProducer(ValueId id) const {
  return use_counts_.at(id) == 1 ? Producer(id) : nullptr;
}

ValueId Rewriter::Mapped(ValueId id) {
  // Constants are copied when they are first read, so that unused ones are freed.
  if (!mapped_.contains(id)) {
    const Value& value = from_.value(id);
    mapped_[id] = to_.AddConstant(value.name, value.constant, value.info.quantization);
  }
  return mapped_.at(id);
}

ValueIds Rewriter::Mapped(const ValueIds& ids) {
  ValueIds mapped;
  for (const auto& [slot, id] : ids) mapped[slot] = Mapped(id);
  return mapped;
}

absl::Status Rewriter::Emit(const Node& node, const std::string& name, const Operator& op,
                            const ValueIds& inputs) {
  TESSERA_ASSIGN_OR_RETURN(const ValueIds outputs,
                           to_.Add(name, op, inputs, from_.InfosOf(node.outputs)));
  if (to_.InfosOf(outputs) != from_.InfosOf(node.outputs)) {
    return InvalidArgument(op.name(), " does not give the outputs of ", node.op.name());
  }
  for (const auto& [slot, id] : node.outputs) Replace(id, outputs.at(slot));
  return absl::OkStatus();
}

bool Rewriter::TryReplace(const Node& node, const std::string& name, const Operator& op,
                          const ValueIds& inputs) {
  return Emit(node, name, op, inputs).ok();
}

absl::StatusOr<ValueId> Rewriter::AddNode(const Operator& op, ValueId src) {
  const Value value = to_.value(src);
  if (value.info.quantization.per_channel()) {
    // Data movement accepts only one scale, so the scales come off and go back on. That is sound
    // for weights, whose scales belong to the output channels wherever that axis moves.
    TESSERA_ASSIGN_OR_RETURN(const ValueId plain, to_.WithQuantization(src, {}));
    TESSERA_ASSIGN_OR_RETURN(const ValueId moved, AddNode(op, plain));
    return to_.WithQuantization(moved, value.info.quantization);
  }
  TESSERA_ASSIGN_OR_RETURN(const ValueIds outputs,
                           to_.Add(value.name, op, {{"src", src}}, {{"dst", value.info}}));
  return outputs.at("dst");
}

std::optional<Gemm> AsGemm(const Operator& op) {
  if (const auto* gemm = op.As<Gemm>()) return *gemm;
  const auto* product = op.As<MatMul>();
  if (product == nullptr) return std::nullopt;
  return Gemm{.transpose_a = product->transpose_a,
              .transpose_b = product->transpose_b,
              .activation = product->activation,
              .precision = product->precision};
}

}  // namespace tessera::graph
