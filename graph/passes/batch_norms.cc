#include <algorithm>
#include <optional>

#include "core/ops/convolution.h"
#include "core/ops/normalization.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

bool Fold(Rewriter& rewriter, const Node& node) {
  const auto* norm = node.op.As<BatchNorm>();
  const Node* layer = norm == nullptr ? nullptr : rewriter.PrivateProducer(node.inputs.at("src"));
  if (layer == nullptr || layer->inputs.contains("residual")) return false;
  const std::optional<Operator> fused = EditedConvolution(layer->op, [&](auto& op) {
    if (op.layout != norm->layout || op.activation != Activation()) return false;
    op.activation = norm->activation;
    return true;
  });
  if (!fused) return false;

  ValueIds parameters = node.inputs;
  parameters["src"] = layer->inputs.at("weights");
  if (layer->inputs.contains("bias")) parameters["layer_bias"] = layer->inputs.at("bias");
  if (!std::ranges::all_of(parameters,
                           [&](const auto& input) { return rewriter.IsConstant(input.second); }))
    return false;
  const bool outputs_last =
      fused->As<DepthwiseConv2d>() != nullptr && norm->layout == Layout::kChannelsLast;
  const FoldBatchNorm fold = {.axis = outputs_last ? 3 : 0, .epsilon = norm->epsilon};
  const absl::StatusOr<ValueIds> folded =
      rewriter.to().Add(node.name, fold, rewriter.Mapped(parameters));
  return folded.ok() && rewriter.TryReplace(node, layer->name, *fused,
                                            {{"src", rewriter.Mapped(layer->inputs.at("src"))},
                                             {"weights", folded->at("dst")},
                                             {"bias", folded->at("folded_bias")}});
}

}  // namespace

absl::StatusOr<Graph> FoldBatchNorms(const Graph& graph) { return Rewriter::Apply(graph, &Fold); }

}  // namespace tessera::graph
