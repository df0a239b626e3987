#include <optional>
#include <utility>

#include "core/ops/elementwise.h"
#include "core/ops/matrix.h"
#include "core/ops/normalization.h"
#include "graph/passes/epilogue.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

bool FuseActivation(Rewriter& rewriter, const Node& node) {
  const std::optional<Activation> activation = node.op.As<Unary>()->AsActivation();
  const ValueId src = node.inputs.at("src");
  const Node* layer = LayerBehind(rewriter, src);
  if (!activation || layer == nullptr || !IsFloat(rewriter.Info(src).dtype)) return false;
  const std::optional<Operator> fused = EditedConvolution<Gemm, MatMul, FullyConnected, BatchNorm>(
      layer->op,
      [&](auto& op) { return std::exchange(op.activation, *activation) == Activation(); });
  return fused && TryFuse(rewriter, *layer, node, *fused, layer->inputs);
}

}  // namespace

absl::Status FuseActivations(Rewriter& rewriter) { return rewriter.Apply<Unary>(&FuseActivation); }

}  // namespace tessera::graph
