#include <algorithm>
#include <optional>

#include "core/ops/elementwise.h"
#include "core/ops/matrix.h"
#include "core/ops/movement.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

bool FuseBias(Rewriter& rewriter, const Node& sum, ValueId product, ValueId row) {
  const Node* producer = rewriter.PrivateProducer(product);
  if (producer == nullptr || producer->inputs.contains("bias") || !rewriter.IsConstant(row))
    return false;
  const std::optional<Gemm> gemm = AsGemm(producer->op);
  const TensorInfo& info = rewriter.Info(row);
  if (!gemm || gemm->activation != Activation() || info.rank() == 0 ||
      info.dim(-1) != info.elements())
    return false;
  const absl::StatusOr<ValueId> bias =
      rewriter.Moved(Reshape{{info.elements()}}, rewriter.Mapped(row));
  if (!bias.ok()) return false;
  ValueIds inputs = rewriter.Mapped(producer->inputs);
  inputs["bias"] = *bias;
  return rewriter.TryReplace(sum, producer->name, *gemm, inputs);
}

// The result takes the place of the sum, where both addends exist.
bool FuseResidual(Rewriter& rewriter, const Node& sum, ValueId product, ValueId residual) {
  const Node* producer = rewriter.PrivateProducer(product);
  if (producer == nullptr) return false;
  std::optional<Operator> fused =
      EditedConvolution(producer->op, [](auto& op) { return op.activation == Activation(); });
  const char* slot = fused ? "residual" : "c";
  if (std::optional<Gemm> gemm = AsGemm(producer->op); gemm && gemm->activation == Activation()) {
    gemm->beta = 1;
    fused = *gemm;
  }
  ValueIds inputs = producer->inputs;
  return fused && inputs.emplace(slot, residual).second &&
         rewriter.TryReplace(sum, producer->name, *fused, rewriter.Mapped(inputs));
}

using AddendRule = bool (*)(Rewriter&, const Node& sum, ValueId product, ValueId addend);

absl::StatusOr<Graph> FuseAddends(const Graph& graph, AddendRule rule) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, const Node& node) {
    const auto* binary = node.op.As<Binary>();
    if (binary == nullptr || binary->function != Binary::Function::kAdd) return false;
    // The later producer is tried first, as its inputs then live hardly longer than before.
    const auto [earlier, later] = std::minmax(node.inputs.at("a"), node.inputs.at("b"));
    return rule(rewriter, node, later, earlier) || rule(rewriter, node, earlier, later);
  });
}

}  // namespace

absl::StatusOr<Graph> FuseBiases(const Graph& graph) { return FuseAddends(graph, &FuseBias); }

absl::StatusOr<Graph> FuseResiduals(const Graph& graph) {
  return FuseAddends(graph, &FuseResidual);
}

}  // namespace tessera::graph
