// What ONNX's own node tests leave out. The expected values are worked out by hand.

#include <random>
#include <string>
#include <vector>

#include "graph/import/onnx/tests/node_examples.h"
#include "graph/ir/eval/evaluate.h"
#include "gtest/gtest.h"

namespace tessera::graph::onnx {
namespace {

using enum DataType;

TEST(LayerTranslation, Einsum) {
  const HostTensor square = F({2, 2}, {1, 2, 3, 4});
  const HostTensor wide = F({2, 3}, {1, 2, 3, 4, 5, 6});
  const HostTensor pair = F({2}, {1, 10});
  Expect({"Einsum", {{"equation", "ji"}}, {wide}, F({3, 2}, {1, 4, 2, 5, 3, 6})});
  Expect({"Einsum", {{"equation", "ii"}}, {square}, F({}, {5})});
  Expect({"Einsum",
          {{"equation", "i...i -> ...i"}},
          {F({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8})},
          F({2, 2}, {1, 6, 3, 8})});
  Expect({"Einsum", {{"equation", "ij,jk,i->k"}}, {square, wide, pair}, F({3}, {199, 272, 345})});
  Expect({"Einsum",
          {{"equation", "...j,...j"}},
          {square, F({1, 1, 2}, {1, 10})},
          F({1, 2}, {21, 43})});
  Expect({"Einsum", {{"equation", "ij,k->kj"}}, {wide, pair}, F({2, 3}, {5, 7, 9, 50, 70, 90})});
}

TEST(LayerTranslation, Reductions) {
  const HostTensor src = F({1, 2, 2}, {1, -2, 4, 3});
  Expect({"ReduceL1", {{"noop_with_empty_axes", 1}}, {src}, F({1, 2, 2}, {1, 2, 4, 3})});
  Expect({"Hardmax", {}, {src}, F({1, 2, 2}, {0, 0, 1, 0}), 11});
  Expect({"Hardmax", {}, {Zeros({2, 0})}, Zeros({2, 0})});
  Expect({"Softmax", {}, {Zeros({1, 2, 2})}, F({1, 2, 2}, {.25, .25, .25, .25}), 11});
  Expect({"CumSum", {{"reverse", 1}}, {src, Of(kS32, {}, {-1})}, F({1, 2, 2}, {-1, -2, 7, 3})});
  Expect({"TopK", {{"k", 1}}, {src}, F({1, 2, 1}, {1, 4}), 9});
}

TEST(LayerTranslation, TransposedConvolutions) {
  Expect({"ConvTranspose",
          {{"group", 2}},
          {F({1, 4, 1}, {1, 10, 100, 1000}), F({4, 2, 1}, {1, 2, 3, 4, 5, 6, 7, 8})},
          F({1, 4, 1}, {31, 42, 7500, 8600})});
  Expect({"ConvTranspose",
          {{"strides", Dims{2}}, {"output_shape", Dims{7}}},
          {F({1, 1, 2}, {1, 10}), F({1, 1, 3}, {1, 2, 3}), F({1}, {100})},
          F({1, 1, 7}, {101, 102, 113, 120, 130, 100, 100})});
  Expect({"ConvTranspose",
          {{"strides", Dims{2, 1, 1}}, {"pads", Dims{3, 0, 0, 0, 0, 0}}},
          {F({1, 1, 2, 1, 1}, {1, 10}), F({1, 1, 3, 1, 1}, {1, 2, 3})},
          F({1, 1, 2, 1, 1}, {20, 30})});
}

TEST(LayerTranslation, Normalizations) {
  const HostTensor src = F({1, 4, 1}, {1, 3, 8, 2});
  Expect({"GroupNormalization",
          {{"num_groups", 2}, {"epsilon", 0.f}},
          {src, F({2}, {1, 2}), F({2}, {0, 10})},
          F({1, 4, 1}, {-1, 1, 12, 8}),
          18});
  Expect(
      {"RMSNormalization", {{"epsilon", 0.f}}, {F({2}, {1, 7}), F({2}, {5, 10})}, F({2}, {1, 14})});
  Expect({"LpNormalization", {{"p", 1}}, {F({2, 2}, {1, -3, 0, 0})}, F({2, 2}, {.25, -.75, 0, 0})});
  Expect({"LpNormalization", {}, {F({2, 2}, {3, -4, 0, 0})}, F({2, 2}, {.6, -.8, 0, 0})});
  Expect({"BatchNormalization",
          {{"spatial", 0}, {"epsilon", 0.f}},
          {F({1, 1, 2}, {3, 7}), F({1, 2}, {1, 2}), Zeros({1, 2}), F({1, 2}, {1, 1}),
           F({1, 2}, {4, 9})},
          F({1, 1, 2}, {1, 4}),
          7});
}

TEST(LayerTranslation, PoolsAndResizing) {
  const HostTensor row = F({1, 1, 3}, {3, -4, 5});
  Expect({"GlobalLpPool", {{"p", 3}}, {row}, F({1, 1, 1}, {6})});
  Expect({"LpPool",
          {{"p", 1}, {"kernel_shape", Dims{2}}, {"auto_pad", "SAME_LOWER"}},
          {row},
          F({1, 1, 3}, {3, 7, 9})});
  Expect({"Resize", {}, {F({1, 4}, {1, 2, 3, 4}), F({2}, {2, .6})}, F({2, 2}, {1, 3, 1, 3}), 10});
  Expect({"Resize",
          {{"axes", Dims{-1, 0}}, {"keep_aspect_ratio_policy", "not_larger"}},
          {F({1, 2}, {1, 2}), {}, {}, Of(kS64, {2}, {4, 9})},
          F({2, 4}, {1, 1, 2, 2, 1, 1, 2, 2})});
  Expect({"MaxRoiPool",
          {{"pooled_shape", Dims{1, 1}}},
          {F({2, 1, 1, 3}, {9, 9, 9, 1, 2, 3}), F({1, 5}, {1, 0, 0, 1, 0})},
          F({1, 1, 1, 1}, {2})});
}

TEST(LayerTranslation, BidirectionalLayerWithLengths) {
  using Names = std::vector<std::string>;
  Expect({"RNN",
          {{"direction", "bidirectional"}, {"layout", 1}, {"activations", Names{"Relu", "Relu"}}},
          {F({2, 2, 1}, {1, 2, 3, 4}),
           F({2, 1, 1}, {1, 10}),
           F({2, 1, 1}, {1, 1}),
           {},
           Of(kS32, {2}, {2, 1}),
           F({2, 2, 1}, {100, 200, 300, 400})},
          F({2, 2, 2, 1}, {101, 230, 103, 220, 303, 430, 0, 0})});
}

TEST(LayerTranslation, ZeroPointsThatDiffer) {
  const HostTensor one = F({}, {1});
  const HostTensor values = Of(kU8, {2, 2}, {1, 2, 3, 4});
  const HostTensor points = Of(kU8, {2}, {1, 2});
  const HostTensor zero = Of(kS8, {}, {0});
  Expect({"MatMulInteger", {}, {values, values, points, points}, Of(kS32, {2, 2}, {2, 2, 4, 4})});
  Expect({"QLinearMatMul",
          {},
          {values, F({2}, {1, 2}), points, values, F({2}, {1, 3}), points, one, zero},
          Of(kS8, {2, 2}, {2, 6, 8, 24})});
  Expect({"QLinearConv",
          {{"pads", Dims{1, 0}}},
          {Of(kU8, {1, 1, 2}, {3, 5}), one, Of(kU8, {}, {1}), Of(kU8, {2, 1, 2}, {2, 3, 5, 1}),
           F({2}, {1, 2}), points, one, zero, Of(kS32, {2}, {10, 20})},
          Of(kS8, {1, 2, 2}, {14, 20, 36, 44})});
  Expect({"DequantizeLinear",
          {{"block_size", 2}},
          {Of(kU8, {1, 3}, {3, 4, 5}), F({1, 2}, {1, 10}), Of(kU8, {1, 2}, {1, 2})},
          F({1, 3}, {2, 3, 30})});
}

TEST(LayerTranslation, NamesWhatItLacks) {
  constexpr absl::StatusCode kCode = absl::StatusCode::kUnimplemented;
  const HostTensor cube = Zeros({1, 1, 1});
  ExpectError(kCode, "Cos",
              {"RNN", {{"activations", std::vector<std::string>{"Cos"}}}, {cube, cube, cube}});
  ExpectError(kCode, "s16", {"MatMul", {}, {Of(kS16, {1}, {1}), Of(kS16, {1}, {1})}});
}

TEST(LayerTranslation, NamesWhatIsMalformed) {
  constexpr absl::StatusCode kCode = absl::StatusCode::kInvalidArgument;
  const HostTensor cube = Zeros({1, 1, 1});
  ExpectError(kCode, "strides", {"Conv", {{"strides", Dims{1, 1}}}, {cube, cube}});
  ExpectError(kCode, "kernel_shape", {"MaxPool", {}, {cube}});
  ExpectError(kCode, "input 1", {"LSTM", {}, {cube, cube, cube}});
  ExpectError(kCode, "subscripts", {"Einsum", {{"equation", "ijk->ii"}}, {cube}});
}

// A translation may refuse such inputs, but must not crash on them.
TEST(LayerTranslation, SurvivesInputsOfAnyRank) {
  for (const char* type : {"AffineGrid",
                           "ArgMax",
                           "Attention",
                           "AveragePool",
                           "BatchNormalization",
                           "Col2Im",
                           "Conv",
                           "ConvInteger",
                           "ConvTranspose",
                           "CumSum",
                           "DeformConv",
                           "DequantizeLinear",
                           "DynamicQuantizeLinear",
                           "Einsum",
                           "GRU",
                           "Gemm",
                           "GlobalLpPool",
                           "GridSample",
                           "Hardmax",
                           "LSTM",
                           "LayerNormalization",
                           "MatMulInteger",
                           "MaxRoiPool",
                           "MaxUnpool",
                           "QLinearConv",
                           "QLinearMatMul",
                           "QuantizeLinear",
                           "ReduceSum",
                           "Resize",
                           "RoiAlign",
                           "RotaryEmbedding",
                           "SoftmaxCrossEntropyLoss",
                           "TensorScatter",
                           "TopK",
                           "Upsample",
                           "DFT",
                           "STFT",
                           "MelWeightMatrix",
                           "Multinomial",
                           "MatMul",
                           "com.microsoft.Attention",
                           "com.microsoft.DynamicQuantizeLSTM",
                           "com.microsoft.EmbedLayerNormalization",
                           "com.microsoft.FusedConv",
                           "com.microsoft.FusedMatMul",
                           "com.microsoft.MultiHeadAttention",
                           "com.microsoft.SkipLayerNormalization",
                           "com.microsoft.SkipSimplifiedLayerNormalization"}) {
    std::mt19937 random(1);
    for (int round = 0; round < 200; ++round) {
      Example example = {.type = type};
      if (example.type.starts_with("com.") && example.type.ends_with("Attention"))
        example.attributes["num_heads"] = 1;
      const size_t usual_rank = random() % 6;
      for (size_t count = random() % 10; count > 0; --count) {
        Dims shape(random() % 3 == 0 ? random() % 6 : usual_rank);
        for (int64_t& size : shape)
          size = random() % 4 == 0 ? static_cast<int64_t>(random() % 3) : 1;
        example.inputs.emplace_back(HostTensor(round % 2 == 0      ? kF32
                                               : random() % 2 == 0 ? kU8
                                                                   : kF32,
                                               shape));
      }
      const absl::Status status = Compute(example).status();
      EXPECT_TRUE(status.ok() || absl::IsInvalidArgument(status) || absl::IsUnimplemented(status))
          << status;
    }
  }
}

TEST(QuantizedTranslation, ConvolvesALineWithAScaleForEachChannel) {
  const HostTensor one = Of(DataType::kS8, {}, {1});
  Expect({"QLinearConv",
          {},
          {Of(DataType::kS8, {1, 1, 2}, {3, 5}), F({}, {1}), one,
           Of(DataType::kS8, {2, 1, 1}, {2, 4}), F({2}, {1, 2}), one, F({}, {2}), one},
          Of(DataType::kS8, {1, 2, 2}, {2, 3, 7, 13})});
}

TEST(QuantizedTranslation, GivesZerosAScaleOfOne) {
  const Model model = {.opset = 11,
                       .outputs = {{"scale"}},
                       .initializers = {{"x", std::make_shared<HostTensor>(Zeros({2}))}},
                       .nodes = {{"", "DynamicQuantizeLinear", {"x"}, {"y", "scale"}}}};
  const Graph graph = Import(model, {}, {}, reference::Run).value();
  EXPECT_EQ(Evaluate(graph, graph.outputs().at("scale"), reference::Run).value().Get(0), 1);
}

TEST(QuantizedTranslation, OperatorsOfOnnxRuntimesQuantizer) {
  const auto bytes = [](const Dims& shape, const std::vector<double>& values) {
    return Of(DataType::kS8, shape, values);
  };
  const HostTensor x = bytes({1, 2}, {3, -7});  // 1 and -4.
  const HostTensor half = F({}, {0.5});
  const HostTensor one = bytes({}, {1});
  Expect({"com.microsoft.QLinearAdd",
          {},
          {x, half, one, x, half, std::nullopt, half},
          bytes({1, 2}, {5, -15})});
  Expect({"com.microsoft.QLinearConcat",
          {{"axis", 0}},
          {F({}, {1}), one, x, half, one, x, F({}, {2}), one},
          bytes({2, 2}, {2, -3, 5, -15})});
  Example gemm = {"com.microsoft.QGemm",
                  {{"transB", 1}, {"alpha", 2.f}},
                  {x, half, one, bytes({2, 2}, {1, 0, 1, 1}), F({2}, {1, 2}), bytes({2}, {0, 0}),
                   Of(DataType::kS32, {2}, {4, 1})},
                  F({1, 2}, {6, -10})};
  Expect(gemm);
  gemm.inputs.insert(gemm.inputs.end(), {half, one});
  gemm.result = bytes({1, 2}, {13, -19});
  Expect(gemm);
  ExpectError(absl::StatusCode::kUnimplemented, "channels_last",
              {"com.microsoft.QLinearGlobalAveragePool",
               {{"channels_last", 1}},
               {bytes({1, 1, 2}, {1, 2}), half, one, half, one},
               x});
}

}  // namespace
}  // namespace tessera::graph::onnx
