// ONNX Runtime's own operators.

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "graph/import/onnx/tests/node_examples.h"
#include "gtest/gtest.h"

namespace tessera::graph::onnx {
namespace {

using enum DataType;
using enum absl::StatusCode;

Example Contrib(Example example) {
  example.type = "com.microsoft." + example.type;
  return example;
}

TEST(FusedTranslation, AConvolutionAddsBeforeItsActivation) {
  Expect(
      Contrib({"FusedConv",
               {{"activation", "Clip"}, {"activation_params", std::vector{-1.f, 9.f}}},
               {F({1, 1, 3}, {1, 2, 5}), F({1, 1, 1}, {2}), F({1}, {1}), F({1, 1, 3}, {-9, 1, 0})},
               F({1, 1, 3}, {-1, 6, 9})}));
  ExpectError(
      kUnimplemented, "activation=Cosine",
      Contrib({"FusedConv", {{"activation", "Cosine"}}, {Zeros({1, 1, 1}), Zeros({1, 1, 1})}}));
}

TEST(FusedTranslation, Products) {
  Expect(Contrib({"FusedGemm",
                  {{"activation", "LeakyRelu"}, {"activation_alpha", .5f}, {"transB", 1}},
                  {F({1, 2}, {1, 2}), F({2, 2}, {1, 1, -3, -1}), F({2}, {1, 1})},
                  F({1, 2}, {4, -2})}));
  // a is [rows, batch, depth].
  Expect(Contrib({"FusedMatMul",
                  {{"transBatchA", 1}, {"transB", 1}, {"alpha", 2.f}},
                  {F({2, 2, 1}, {1, 2, 3, 4}), F({2, 1, 1}, {1, 10})},
                  F({2, 2, 1}, {2, 6, 40, 80})}));
}

TEST(FusedTranslation, Gelus) {
  const HostTensor x = F({2}, {1, -2});
  const HostTensor bias = F({2}, {1, 1});
  Expect(Contrib({"Gelu", {}, {x}, F({2}, {0.841345, -0.0455})}));
  Expect(Contrib({"BiasGelu", {}, {x, bias}, F({2}, {1.9545, -0.158655})}));
  Expect(Contrib({"FastGelu", {}, {x, bias}, F({2}, {1.954598, -0.158808})}));
  Expect(Contrib({"QuickGelu", {}, {x}, F({2}, {0.845796, -0.064341})}));
}

TEST(FusedTranslation, SkipNormsAlsoGiveTheirSum) {
  Example example = Contrib(
      {"SkipLayerNormalization",
       {},
       {F({1, 1, 2}, {1, 2}), F({1, 2}, {0, 3}), F({2}, {2, 3}), F({2}, {10, 20}), F({2}, {0, 2})},
       F({1, 1, 2}, {8, 23})});
  Expect(example);
  example.output = 3;
  example.result = F({1, 1, 2}, {1, 7});
  Expect(example);
  example.type = "com.microsoft.SkipSimplifiedLayerNormalization";
  example.inputs.erase(example.inputs.begin() + 3);
  Expect(example);
  example.output = 0;
  example.result = F({1, 1, 2}, {.4, 4.2});
  Expect(example);
  example.output = 2;
  example.result = F({1, 1, 1}, {.2});
  Expect(example);
}

TEST(FusedTranslation, EmbeddingsAddWordsPositionsAndSegments) {
  Example example =
      Contrib({"EmbedLayerNormalization",
               {},
               {Of(kS32, {1, 2}, {1, 0}), Of(kS32, {1, 2}, {0, 1}), F({2, 2}, {1, 2, 3, 4}),
                F({2, 2}, {10, 0, 20, 0}), F({2, 2}, {0, 0, 0, 100}), F({2}, {2, 3}),
                F({2}, {0, 1}), Of(kS32, {1, 2}, {1, 0})},
               F({1, 2, 2}, {2, -2, -2, 4})});
  Expect(example);
  example.output = 1;
  example.result = Of(kS32, {1}, {1});
  Expect(example);
  example.output = 2;
  example.result = F({1, 2, 2}, {13, 4, 21, 102});
  Expect(example);
  example.inputs[0] = Of(kS32, {1, 2}, {-1, 0});
  EXPECT_EQ(Compute(example).status().code(), kInvalidArgument);
}

// All scores are equal, so each query gives the mean of the values 1, 2, 6 that it sees.
Example MaskedMeans(std::optional<HostTensor> mask, const std::vector<double>& means) {
  return Contrib({"Attention",
                  {{"num_heads", 1}},
                  {F({1, 3, 1}, {1, 2, 6}), F({1, 3}, {0, 0, 1}), Zeros({3}), std::move(mask)},
                  F({1, 3, 1}, means)});
}

TEST(FusedAttentionTranslation, EveryFormOfMask) {
  Expect(MaskedMeans({}, {3, 3, 3}));
  Expect(MaskedMeans(Of(kS32, {1}, {2}), {1.5, 1.5, 1.5}));
  Expect(MaskedMeans(Of(kS32, {2}, {3, 1}), {4, 4, 4}));
  Expect(MaskedMeans(Of(kS32, {1, 3}, {1, 0, 1}), {3.5, 3.5, 3.5}));
  // The mask only lowers scores, so a query with no key sees all.
  Expect(MaskedMeans(Of(kS32, {1, 3, 3}, {0, 0, 1, 0, 0, 0, 0, 1, 0}), {6, 3, 2}));
  Expect(MaskedMeans(Of(kS32, {1, 1, 3, 3}, {1, 0, 0, 1, 1, 0, 1, 1, 1}), {1, 1.5, 3}));
  ExpectError(kInvalidArgument, "the mask is 1x4",
              MaskedMeans(Of(kS32, {1, 4}, {1, 1, 1, 1}), {0, 0, 0}));
}

TEST(FusedAttentionTranslation, ACausalQuerySeesThePast) {
  Example example = MaskedMeans({}, {3, 8. / 3, 3.5});
  example.attributes["unidirectional"] = 1;
  example.inputs.emplace_back(F({2, 1, 1, 1, 1}, {7, 5}));
  Expect(example);
  example.output = 1;
  example.result = F({2, 1, 1, 4, 1}, {7, 0, 0, 0, 5, 1, 2, 6});
  Expect(example);
}

TEST(FusedAttentionTranslation, SeveralHeadsWithABias) {
  Example example = Contrib({"MultiHeadAttention",
                             {{"num_heads", 2}},
                             {Zeros({1, 1, 2}),
                              Zeros({1, 2, 2}),
                              F({1, 2, 2}, {1, 2, 5, 4}),
                              F({6}, {0, 0, 0, 0, 10, 20}),
                              {},
                              F({1, 2, 1, 2}, {0, std::log(3), 0, 0})},
                             F({1, 1, 2}, {14, 23})});
  Expect(example);
  example.attributes["num_heads"] = 3;
  ExpectError(kInvalidArgument, "num_heads=3", example);
}

TEST(FusedTranslation, AQuantizedLstmRunsOnItsRealWeights) {
  const HostTensor x = F({2, 1, 1}, {1, -2});
  const HostTensor want =
      Compute({"LSTM", {}, {x, F({1, 4, 1}, {.1, .4, 0, -.8}), F({1, 4, 1}, {1, 0, -.5, .5})}, x})
          .value();
  Expect(Contrib({"DynamicQuantizeLSTM",
                  {{"hidden_size", 1}},
                  {x,
                   Of(kS8, {1, 1, 4}, {1, 2, 0, -2}),
                   Of(kU8, {1, 1, 4}, {5, 3, 2, 4}),
                   {},
                   {},
                   {},
                   {},
                   {},
                   F({1, 4}, {.1, .2, .3, .4}),
                   Of(kS8, {1, 4}, {0, 0, 0, 0}),
                   F({1}, {.5}),
                   Of(kU8, {1}, {3})},
                  want}));
}

}  // namespace
}  // namespace tessera::graph::onnx
