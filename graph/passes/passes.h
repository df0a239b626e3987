// The graph optimiser. Each pass is a pure function from a Graph to an equivalent one, with the
// same inputs and outputs:
//
//   conv2d -> batch_norm -> relu      As imported.
//   conv2d -> relu                    After FoldBatchNorms and FoldConstants.
//   conv2d with activation=relu       After FuseActivations.
//
// The passes are grouped below as they are in this folder. To add one, write a rule for the
// Rewriter (rewriter.h) or a pattern (pattern.h), declare it here, and list it in optimize.cc.

#ifndef TESSERA_GRAPH_PASSES_PASSES_H_
#define TESSERA_GRAPH_PASSES_PASSES_H_

#include "absl/status/statusor.h"
#include "graph/ir/eval/evaluate.h"
#include "graph/ir/graph.h"

namespace tessera::graph {

// The pipeline: runs the passes in an order in which each helps the next. With `f16`, ComputeInF16
// takes the place of KeepF16InRange.
absl::StatusOr<Graph> Optimize(const Graph& graph, const Evaluator& evaluator, bool f16 = false);

// Drops the nodes and constants that no output needs.
absl::StatusOr<Graph> EliminateDeadCode(const Graph& graph);

// ---- fold/: moves work from run time to compile time.

// Constant folding: computes the nodes whose inputs are all constant, unless their outputs are much
// larger.
absl::StatusOr<Graph> FoldConstants(const Graph& graph, const Evaluator& evaluator);

// Merges a pad with zeros into the padding of the convolution that reads it.
absl::StatusOr<Graph> FoldPadding(const Graph& graph);

// Folds a batch norm into the constant weights and bias of the convolution before it, if they then
// stay in range.
absl::StatusOr<Graph> FoldBatchNorms(const Graph& graph);

// ---- recognize/: replaces the subgraphs that exporters write for an operator with that operator.

// QDQ fusion: turns dequantize -> layer -> quantize into one layer on integers.
absl::StatusOr<Graph> RecognizeQuantizedLayers(const Graph& graph);

// These expect constants to be folded, and biases and activations not to be fused yet.
absl::StatusOr<Graph> RecognizeLayerNorms(const Graph& graph);
absl::StatusOr<Graph> RecognizeRmsNorms(const Graph& graph);
absl::StatusOr<Graph> RecognizeLogSoftmaxes(const Graph& graph);
absl::StatusOr<Graph> RecognizeGelus(const Graph& graph);
absl::StatusOr<Graph> RecognizeSwishes(const Graph& graph);
// Turns matmul -> scale -> mask -> softmax -> matmul into Attention, which runs as FlashAttention.
absl::StatusOr<Graph> RecognizeAttention(const Graph& graph);

// Turns reshape -> transpose -> reshape into one permutation. PyTorch exports some transpositions
// of a batch of matrices in that way, which would force a copy and hide attention's pattern.
absl::StatusOr<Graph> UnflattenTransposes(const Graph& graph);

// ---- precision/: mixed precision.

// These choose between f16 and f32 for the intermediate values. Inputs, outputs and casts keep
// their types. KeepF16InRange moves to f32 the f16 values that may overflow (see range_analysis.h).
// ComputeInF16 also moves to f16 the f32 values that should fit. ComputeInF32 moves all to f32.
absl::StatusOr<Graph> KeepF16InRange(const Graph& graph);
absl::StatusOr<Graph> ComputeInF16(const Graph& graph);
absl::StatusOr<Graph> ComputeInF32(const Graph& graph);

// Lets a sum or a count that is cast to f16 stay f32 if a root or a division follows. Tools that
// convert a model to f16 change every cast blindly, so this restores what the model meant. It runs
// on import, and is not part of Optimize.
absl::StatusOr<Graph> RelaxEarlyCasts(const Graph& graph);

// ---- fuse/: merges nodes, to save launches and memory traffic. The first four fuse a node into
// the epilogue of the layer before it.

// Turns a constant that is added to each channel of a float convolution or matrix product into its
// bias.
absl::StatusOr<Graph> FuseBiases(const Graph& graph);

// Fuses any other addition into the convolution or matrix product that gives one of its operands.
absl::StatusOr<Graph> FuseResiduals(const Graph& graph);

// Fuses an activation function into the operator before it.
absl::StatusOr<Graph> FuseActivations(const Graph& graph);

// Fuses the quantization or saturating cast of s32 accumulators into the layer that gives them.
absl::StatusOr<Graph> FuseRequantizations(const Graph& graph);

// Merges elementwise nodes that only feed one another into one Expression, and so one kernel.
absl::StatusOr<Graph> FuseElementwise(const Graph& graph);

// ---- layout/: puts layers and their weights in the forms that the kernels run fastest.

// Moves a reshape from after a product with a constant matrix to before it, so that what follows
// the reshape can be fused into the product.
absl::StatusOr<Graph> UnflattenWeightProducts(const Graph& graph);

// Makes a product with a constant matrix one 2-D product over all rows, with weights of [n, k].
absl::StatusOr<Graph> FlattenWeightProducts(const Graph& graph);

// Turns each NCHW convolution into an NHWC one between two permutations. Layout assignment makes
// those views, so between two convolutions they cost nothing.
absl::StatusOr<Graph> ConvolveChannelsLast(const Graph& graph);

// Sets sparse_weights on the channels-last f32 3x3 convolutions whose constant weights look pruned.
// The hint steers them away from Winograd's method.
absl::StatusOr<Graph> MarkSparseWeights(const Graph& graph);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_PASSES_PASSES_H_
