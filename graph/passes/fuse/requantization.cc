#include <optional>

#include "core/ops/conversion.h"
#include "core/ops/matrix.h"
#include "graph/ir/views.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

// Whether `sums` has the one scale with which the layer would requantize them.
bool HasScaleOfProducts(const Rewriter& rewriter, const Node& layer, const TensorInfo& sums) {
  const bool has_weights = layer.inputs.contains("weights");
  const Quantization& lhs = rewriter.Info(layer.inputs.at(has_weights ? "src" : "a")).quantization;
  const Quantization& rhs =
      rewriter.Info(layer.inputs.at(has_weights ? "weights" : "b")).quantization;
  return !rhs.per_channel() && sums.quantization == Quantization{{lhs.scales[0] * rhs.scales[0]}};
}

bool FuseRequantization(Rewriter& rewriter, const Node& node) {
  const auto* cast = node.op.As<TypeCast>();
  if (cast != nullptr && !cast->saturate) return false;
  const TensorInfo& sums = rewriter.Info(node.inputs.at("src"));
  const Node* layer = rewriter.SingleUseProducer(node.inputs.at("src"));
  while (layer != nullptr && layer->op.As<Relabel>() != nullptr)
    layer = rewriter.SingleUseProducer(layer->inputs.at("src"));
  if (layer == nullptr || sums.dtype != DataType::kS32) return false;
  const std::optional<Operator> fused =
      EditedConvolution<QuantizedGemm, MatMul, FullyConnected>(layer->op, [&](auto& op) {
        // With its default parameters, this rule only saturates, as the cast does.
        if (cast != nullptr) op.requantization.rule = Requantization::Rule::kIntegerScale;
        return cast != nullptr || HasScaleOfProducts(rewriter, *layer, sums);
      });
  return fused && rewriter.TryReplace(node, layer->name, *fused, layer->inputs);
}

}  // namespace

absl::Status FuseRequantizations(Rewriter& rewriter) {
  return rewriter.Apply<TypeCast, Quantize>(&FuseRequantization);
}

}  // namespace tessera::graph
