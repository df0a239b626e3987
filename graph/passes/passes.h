// The optimisations that turn one Graph into another with the same inputs and outputs. To add one,
// write a rule for the Rewriter, and list it in Optimize.

#ifndef TESSERA_GRAPH_PASSES_PASSES_H_
#define TESSERA_GRAPH_PASSES_PASSES_H_

#include "absl/status/statusor.h"
#include "graph/ir/evaluate.h"
#include "graph/ir/graph.h"

namespace tessera::graph {

// All of the passes below, in the order in which each helps the next. With `f16`,
// ComputeInHalves takes the place of KeepHalvesInRange.
absl::StatusOr<Graph> Optimize(const Graph& graph, const Evaluator& evaluator, bool f16 = false);

// Drops the nodes and constants that no output needs.
absl::StatusOr<Graph> DropDeadNodes(const Graph& graph);
// Computes the nodes whose inputs are all constant, unless their outputs are much larger.
absl::StatusOr<Graph> FoldConstants(const Graph& graph, const Evaluator& evaluator);
// Makes a layer between dequantizations and a quantization one that works on their integers.
absl::StatusOr<Graph> RecognizeQuantizedLayers(const Graph& graph);
// Each turns the arithmetic that exporters write for an operator into that operator. They expect
// constants to be folded, and biases and activations not to be fused yet.
absl::StatusOr<Graph> RecognizeLayerNorms(const Graph& graph);
absl::StatusOr<Graph> RecognizeRmsNorms(const Graph& graph);
absl::StatusOr<Graph> RecognizeLogSoftmaxes(const Graph& graph);
absl::StatusOr<Graph> RecognizeGelus(const Graph& graph);
absl::StatusOr<Graph> RecognizeSwishes(const Graph& graph);

// PyTorch exports some transpositions of a batch of matrices with the batch flattened around them,
// which would force a copy, and hide attention.
absl::StatusOr<Graph> UnflattenTransposes(const Graph& graph);
absl::StatusOr<Graph> RecognizeAttention(const Graph& graph);
// Turns padding with real zeros into that of the convolution that reads it.
absl::StatusOr<Graph> FoldPadding(const Graph& graph);
// Moves a batch norm into the constant weights and bias of the convolution before it, if they
// then stay in range.
absl::StatusOr<Graph> FoldBatchNorms(const Graph& graph);
// These three choose between f16 and f32 for the values between nodes. Inputs, outputs and casts
// keep their types. The first moves to f32 the f16 values that may not fit (see wide_values.h), the
// second also moves to f16 the f32 values that should, and the third moves all to f32.
absl::StatusOr<Graph> KeepHalvesInRange(const Graph& graph);
absl::StatusOr<Graph> ComputeInHalves(const Graph& graph);
absl::StatusOr<Graph> ComputeInFloats(const Graph& graph);
// Lets a sum or a count that is cast to f16 stay f32 if a root or a division follows. This is no
// optimisation, but what an ONNX model means: converters to f16 change each cast's type blindly.
absl::StatusOr<Graph> RelaxEarlyCasts(const Graph& graph);
// Gives a product with a constant matrix the shape of the reshape that reads it, so that what
// follows can move into it.
absl::StatusOr<Graph> UnflattenWeightProducts(const Graph& graph);
// Turns a constant that is added to each channel of a float convolution or matrix product into its
// bias.
absl::StatusOr<Graph> FuseBiases(const Graph& graph);
// Moves any other sum into the convolution or matrix product that gives one of its addends.
absl::StatusOr<Graph> FuseResiduals(const Graph& graph);
// Moves an activation function into the operator before it.
absl::StatusOr<Graph> FuseActivations(const Graph& graph);
// Moves the quantization or saturating cast of s32 sums into the layer that gives them.
absl::StatusOr<Graph> FuseRequantizations(const Graph& graph);
// Makes one Expression of elementwise nodes that only feed one another.
absl::StatusOr<Graph> FuseElementwise(const Graph& graph);
// Makes a product with a constant matrix one 2-D product over all rows, with weights of [n, k].
absl::StatusOr<Graph> FlattenWeightProducts(const Graph& graph);
// Makes each channels-first convolution a channels-last one between permutations, which become
// views.
absl::StatusOr<Graph> ConvolveChannelsLast(const Graph& graph);
// Sets sparse_weights on the channels-last f32 3x3 convolutions whose constant weights call for it.
absl::StatusOr<Graph> MarkSparseWeights(const Graph& graph);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_PASSES_PASSES_H_
