#include <optional>

#include "core/ops/elementwise.h"
#include "core/ops/matrix.h"
#include "core/ops/movement.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

bool FuseInto(Rewriter& rewriter, const Node& sum, ValueId product, ValueId row) {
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

bool Fuse(Rewriter& rewriter, const Node& node) {
  const auto* binary = node.op.As<Binary>();
  if (binary == nullptr || binary->function != Binary::Function::kAdd) return false;
  const ValueId a = node.inputs.at("a");
  const ValueId b = node.inputs.at("b");
  return FuseInto(rewriter, node, a, b) || FuseInto(rewriter, node, b, a);
}

}  // namespace

absl::StatusOr<Graph> FuseBiases(const Graph& graph) { return Rewriter::Apply(graph, &Fuse); }

}  // namespace tessera::graph
