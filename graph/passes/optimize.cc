#include <functional>
#include <vector>

#include "core/status.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {

absl::StatusOr<Graph> DropDeadNodes(const Graph& graph) {
  return Rewriter::Apply(graph, [](Rewriter&, const Node&) { return false; });
}

absl::StatusOr<Graph> Optimize(const Graph& graph, const Evaluator& evaluator) {
  using Pass = std::function<absl::StatusOr<Graph>(const Graph&)>;
  const Pass fold_constants = [&](const Graph& from) { return FoldConstants(from, evaluator); };
  // The first folding shows which weights are constant. The second computes their new forms.
  // Quantized layers come before both, which would turn their weights into floats.
  const std::vector<Pass> passes = {RecognizeQuantizedLayers,
                                    fold_constants,
                                    UnflattenTransposes,
                                    RecognizeLayerNorms,
                                    RecognizeGelus,
                                    RecognizeSwishes,
                                    RecognizeAttention,
                                    FoldPadding,
                                    FoldBatchNorms,
                                    FuseBiases,
                                    FuseResiduals,
                                    FuseActivations,
                                    FuseRequantizations,
                                    FlattenWeightProducts,
                                    ConvolveChannelsLast,
                                    fold_constants,
                                    FuseElementwise,
                                    DropDeadNodes};
  Graph optimized = graph;
  for (const Pass& pass : passes) {
    TESSERA_ASSIGN_OR_RETURN(optimized, pass(optimized));
  }
  return optimized;
}

}  // namespace tessera::graph
