#include <optional>
#include <utility>

#include "core/ops/elementwise.h"
#include "core/ops/matrix.h"
#include "core/ops/normalization.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

bool FuseActivation(Rewriter& rewriter, const Node& node) {
  const auto* unary = node.op.As<Unary>();
  if (unary == nullptr) return false;
  const std::optional<Activation> activation = unary->AsActivation();
  const ValueId src = node.inputs.at("src");
  const Node* layer = rewriter.SingleUseProducer(src);
  if (!activation || layer == nullptr || !IsFloat(rewriter.Info(src).dtype)) return false;
  const std::optional<Operator> fused = EditedConvolution<Gemm, MatMul, FullyConnected, BatchNorm>(
      layer->op,
      [&](auto& op) { return std::exchange(op.activation, *activation) == Activation(); });
  return fused && rewriter.TryReplace(node, layer->name, *fused, rewriter.Mapped(layer->inputs));
}

}  // namespace

absl::StatusOr<Graph> FuseActivations(const Graph& graph) {
  return Rewriter::Apply(graph, &FuseActivation);
}

}  // namespace tessera::graph
