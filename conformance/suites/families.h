// Declares every operator's conformance suite. Each is defined in the file named after the
// operator's family, and generate/builder/suite_builder.h shows how to write one.

#ifndef TESSERA_CONFORMANCE_SUITES_FAMILIES_H_
#define TESSERA_CONFORMANCE_SUITES_FAMILIES_H_

#include "conformance/generate/builder/suite_builder.h"
#include "core/ops/catalogue.h"

namespace tessera::conformance {

void AddCases(const Gemm& op, SuiteBuilder& suite);
void AddCases(const QuantizedGemm& op, SuiteBuilder& suite);
void AddCases(const MatMul& op, SuiteBuilder& suite);
void AddCases(const FullyConnected& op, SuiteBuilder& suite);
void AddCases(const PackLhs& op, SuiteBuilder& suite);
void AddCases(const PackRhs& op, SuiteBuilder& suite);
void AddCases(const OutputStage& op, SuiteBuilder& suite);
void AddCases(const Conv2d& op, SuiteBuilder& suite);
void AddCases(const DepthwiseConv2d& op, SuiteBuilder& suite);
void AddCases(const TransposedConv2d& op, SuiteBuilder& suite);
void AddCases(const Conv3d& op, SuiteBuilder& suite);
void AddCases(const WinogradInput& op, SuiteBuilder& suite);
void AddCases(const WinogradFilter& op, SuiteBuilder& suite);
void AddCases(const WinogradOutput& op, SuiteBuilder& suite);
void AddCases(const Fft1d& op, SuiteBuilder& suite);
void AddCases(const Fft2d& op, SuiteBuilder& suite);
void AddCases(const Unary& op, SuiteBuilder& suite);
void AddCases(const Binary& op, SuiteBuilder& suite);
void AddCases(const Relation& op, SuiteBuilder& suite);
void AddCases(const Classify& op, SuiteBuilder& suite);
void AddCases(const Where& op, SuiteBuilder& suite);
void AddCases(const ComplexMultiply& op, SuiteBuilder& suite);
void AddCases(const TypeCast& op, SuiteBuilder& suite);
void AddCases(const Quantize& op, SuiteBuilder& suite);
void AddCases(const Dequantize& op, SuiteBuilder& suite);
void AddCases(const Expression& op, SuiteBuilder& suite);
void AddCases(const Reshape& op, SuiteBuilder& suite);
void AddCases(const Permute& op, SuiteBuilder& suite);
void AddCases(const Slice& op, SuiteBuilder& suite);
void AddCases(const Repeat& op, SuiteBuilder& suite);
void AddCases(const Pad& op, SuiteBuilder& suite);
void AddCases(const Concat& op, SuiteBuilder& suite);
void AddCases(const Split& op, SuiteBuilder& suite);
void AddCases(const SpaceToDepth& op, SuiteBuilder& suite);
void AddCases(const DepthToSpace& op, SuiteBuilder& suite);
void AddCases(const SpaceToBatch& op, SuiteBuilder& suite);
void AddCases(const BatchToSpace& op, SuiteBuilder& suite);
void AddCases(const ChannelShuffle& op, SuiteBuilder& suite);
void AddCases(const Sequence& op, SuiteBuilder& suite);
void AddCases(const Triangular& op, SuiteBuilder& suite);
void AddCases(const Gather& op, SuiteBuilder& suite);
void AddCases(const GatherElements& op, SuiteBuilder& suite);
void AddCases(const GatherNd& op, SuiteBuilder& suite);
void AddCases(const ScatterElements& op, SuiteBuilder& suite);
void AddCases(const ScatterNd& op, SuiteBuilder& suite);
void AddCases(const Reduce& op, SuiteBuilder& suite);
void AddCases(const ArgReduce& op, SuiteBuilder& suite);
void AddCases(const CumulativeSum& op, SuiteBuilder& suite);
void AddCases(const TopK& op, SuiteBuilder& suite);
void AddCases(const Softmax& op, SuiteBuilder& suite);
void AddCases(const LayerNorm& op, SuiteBuilder& suite);
void AddCases(const RmsNorm& op, SuiteBuilder& suite);
void AddCases(const L2Norm& op, SuiteBuilder& suite);
void AddCases(const InstanceNorm& op, SuiteBuilder& suite);
void AddCases(const BatchNorm& op, SuiteBuilder& suite);
void AddCases(const FoldBatchNorm& op, SuiteBuilder& suite);
void AddCases(const ChannelNorm& op, SuiteBuilder& suite);
void AddCases(const LocalResponseNorm& op, SuiteBuilder& suite);
void AddCases(const Pool& op, SuiteBuilder& suite);
void AddCases(const MaxUnpool& op, SuiteBuilder& suite);
void AddCases(const Resize& op, SuiteBuilder& suite);
void AddCases(const Rnn& op, SuiteBuilder& suite);
void AddCases(const Gru& op, SuiteBuilder& suite);
void AddCases(const Lstm& op, SuiteBuilder& suite);
void AddCases(const RoiAlign& op, SuiteBuilder& suite);
void AddCases(const RoiPool& op, SuiteBuilder& suite);
void AddCases(const CropAndResize& op, SuiteBuilder& suite);
void AddCases(const BoxTransform& op, SuiteBuilder& suite);
void AddCases(const PriorBoxes& op, SuiteBuilder& suite);
void AddCases(const NonMaxSuppression& op, SuiteBuilder& suite);
void AddCases(const GenerateProposals& op, SuiteBuilder& suite);
void AddCases(const Attention& op, SuiteBuilder& suite);

// The parts of conv2d's suite that force the methods built on these families.
void AddWinogradConv2dCases(SuiteBuilder& suite);
void AddFftConv2dCases(SuiteBuilder& suite);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SUITES_FAMILIES_H_
