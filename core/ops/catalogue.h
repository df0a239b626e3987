// The one list of all operators, as types, grouped in families. The kernel registry, the references
// and the conformance suites each iterate over it at compile time, so an operator that lacks one of
// the three does not build.
//
//   ForEachOperator([](const char* family, const auto& op) {
//     std::cout << family << ": " << op.signature().name << '\n';  // "matrix: gemm", ...
//   });

#ifndef TESSERA_CORE_OPS_CATALOGUE_H_
#define TESSERA_CORE_OPS_CATALOGUE_H_

#include <tuple>

#include "core/ops/attention.h"
#include "core/ops/conversion.h"
#include "core/ops/convolution.h"
#include "core/ops/detection.h"
#include "core/ops/elementwise.h"
#include "core/ops/expression.h"
#include "core/ops/fft.h"
#include "core/ops/indexing.h"
#include "core/ops/matrix.h"
#include "core/ops/movement.h"
#include "core/ops/normalization.h"
#include "core/ops/output_stage.h"
#include "core/ops/pack.h"
#include "core/ops/pooling.h"
#include "core/ops/random.h"
#include "core/ops/recurrent.h"
#include "core/ops/reduction.h"
#include "core/ops/sampling.h"
#include "core/ops/winograd.h"

namespace tessera {

// Operators whose kernels are built and linked together. The name is that of their folder in
// cl/ops.
template <typename... Ops>
struct OperatorFamily {
  // Calls `visit` with each operator, with default attributes.
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    (visit(Ops()), ...);
  }

  const char* name;
};

namespace families {

inline constexpr OperatorFamily<Gemm, QuantizedGemm, IntegerGemm, MatMul, FullyConnected> kMatrix{
    "matrix"};
inline constexpr OperatorFamily<PackLhs, PackRhs> kPack{"pack"};
inline constexpr OperatorFamily<OutputStage> kOutputStage{"output_stage"};
inline constexpr OperatorFamily<Conv2d, DepthwiseConv2d, TransposedConv2d> kConvolution{
    "convolution"};
inline constexpr OperatorFamily<Conv3d, TransposedConv3d> kConv3d{"conv3d"};
inline constexpr OperatorFamily<WinogradInput, WinogradFilter, WinogradOutput> kWinograd{
    "winograd"};
inline constexpr OperatorFamily<Fft1d, Fft2d> kFft{"fft"};
inline constexpr OperatorFamily<Unary, Binary, Relation, Classify, Where, ComplexMultiply, TypeCast,
                                Quantize, Dequantize, Expression>
    kElementwise{"elementwise"};
inline constexpr OperatorFamily<Reshape, Permute, Slice, Repeat, Pad, Concat, Split, SpaceToDepth,
                                DepthToSpace, SpaceToBatch, BatchToSpace, ChannelShuffle, Sequence,
                                Triangular>
    kMovement{"movement"};
inline constexpr OperatorFamily<Gather, GatherElements, GatherNd, ScatterElements, ScatterNd>
    kIndexing{"indexing"};
inline constexpr OperatorFamily<Reduce, ArgReduce, CumulativeSum, TopK> kReduction{"reduction"};
inline constexpr OperatorFamily<Softmax, LayerNorm, RmsNorm, L2Norm, InstanceNorm, BatchNorm,
                                FoldBatchNorm, ChannelNorm, LocalResponseNorm>
    kNormalization{"normalization"};
inline constexpr OperatorFamily<Pool, MaxUnpool, Resize> kPooling{"pooling"};
inline constexpr OperatorFamily<GridSample, DeformPatches, Col2Im> kSampling{"sampling"};
inline constexpr OperatorFamily<Rnn, Gru, Lstm> kRecurrent{"recurrent"};
inline constexpr OperatorFamily<RoiAlign, RoiPool, CropAndResize, BoxTransform, PriorBoxes,
                                NonMaxSuppression, GenerateProposals>
    kDetection{"detection"};
inline constexpr OperatorFamily<Attention> kAttention{"attention"};
inline constexpr OperatorFamily<RandomNumbers> kRandom{"random"};

inline constexpr std::tuple kAll{kMatrix,    kPack,          kOutputStage, kConvolution, kConv3d,
                                 kWinograd,  kFft,           kElementwise, kMovement,    kIndexing,
                                 kReduction, kNormalization, kPooling,     kSampling,    kRecurrent,
                                 kDetection, kAttention,     kRandom};

}  // namespace families

// Calls `visit` with each operator's family name and its struct, with default attributes.
template <typename Visit>
void ForEachOperator(const Visit& visit) {
  const auto of_family = [&](const auto& family) {
    family.ForEach([&](const auto& op) { visit(family.name, op); });
  };
  std::apply([&](const auto&... family) { (of_family(family), ...); }, families::kAll);
}

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_CATALOGUE_H_
