#include "graph/passes/epilogue.h"

#include "core/ops/movement.h"

namespace tessera::graph {

const Node* LayerBehind(const Rewriter& rewriter, ValueId id) {
  const Node* layer = rewriter.SingleUseProducer(id);
  if (layer != nullptr && layer->op.As<Reshape>() != nullptr)
    layer = rewriter.SingleUseProducer(layer->inputs.at("src"));
  return layer != nullptr && layer->outputs.size() == 1 && layer->outputs.contains("dst") ? layer
                                                                                          : nullptr;
}

bool TryFuse(Rewriter& rewriter, const Node& layer, const Node& node, const Operator& op,
             const ValueIds& inputs) {
  const TensorInfo& own = rewriter.Info(layer.outputs.at("dst"));
  const TensorInfo& wanted = rewriter.Info(node.outputs.at("dst"));
  if (own.shape == wanted.shape) return rewriter.TryReplace(node, layer.name, op, inputs);
  const absl::StatusOr<ValueIds> fused =
      rewriter.Add(layer.name, op, inputs, {{"dst", TensorInfo(wanted.dtype, own.shape)}});
  return fused.ok() && rewriter.Info(fused->at("dst")).shape == own.shape &&
         rewriter.TryReplace(node, layer.name, Reshape{wanted.shape}, {{"src", fused->at("dst")}});
}

}  // namespace tessera::graph
