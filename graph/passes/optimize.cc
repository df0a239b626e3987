#include <functional>
#include <vector>

#include "core/status.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {

absl::StatusOr<Graph> EliminateDeadCode(const Graph& graph) {
  return Rewriter::Apply(graph, [](Rewriter&, const Node&) { return false; });
}

absl::StatusOr<Graph> Optimize(const Graph& graph, const Evaluator& evaluator, bool f16) {
  using Pass = std::function<absl::StatusOr<Graph>(const Graph&)>;
  const Pass fold_constants = [&](const Graph& from) { return FoldConstants(from, evaluator); };
  const Pass choose_types = f16 ? ComputeInF16 : KeepF16InRange;
  // Quantized layers come first, since constant folding would turn their weights into floats. The
  // first folding shows which weights are constant, and the later ones compute the weights that
  // passes have rearranged. Types are chosen after formulas have become operators, and before an
  // addition that needs f32 could be fused into an f16 layer.
  const std::vector<Pass> passes = {RecognizeQuantizedLayers,
                                    fold_constants,
                                    UnflattenTransposes,
                                    RecognizeLayerNorms,
                                    RecognizeRmsNorms,
                                    RecognizeLogSoftmaxes,
                                    RecognizeGelus,
                                    RecognizeSwishes,
                                    RecognizeAttention,
                                    FoldPadding,
                                    FoldBatchNorms,
                                    fold_constants,
                                    UnflattenWeightProducts,
                                    choose_types,
                                    fold_constants,
                                    FuseBiases,
                                    FuseResiduals,
                                    FuseActivations,
                                    FuseRequantizations,
                                    FlattenWeightProducts,
                                    ConvolveChannelsLast,
                                    fold_constants,
                                    MarkSparseWeights,
                                    FuseElementwise,
                                    EliminateDeadCode};
  Graph optimized = graph;
  for (const Pass& pass : passes) {
    TESSERA_ASSIGN_OR_RETURN(optimized, pass(optimized));
  }
  return optimized;
}

}  // namespace tessera::graph
