// Fourier transforms and their tables, random numbers, integer products and recurrent layers.

#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "graph/import/onnx/tests/node_examples.h"
#include "gtest/gtest.h"

namespace tessera::graph::onnx {
namespace {

using enum DataType;
using enum absl::StatusCode;

HostTensor Whole(double value) { return Of(kS64, {}, {value}); }

TEST(SignalTranslation, DftPadsAndKeepsHalf) {
  const HostTensor half = F({1, 3, 2}, {6, 0, -2, -2, 2, 0});
  Expect({"DFT", {{"onesided", 1}}, {F({1, 3, 1}, {1, 2, 3}), Whole(4)}, half, 17});
  Expect({"DFT", {{"onesided", 1}, {"inverse", 1}}, {half}, F({1, 4, 1}, {1, 2, 3, 0})});
  Expect({"DFT", {}, {F({2, 1, 1}, {1, 3}), {}, Whole(0)}, F({2, 1, 2}, {4, 0, -2, 0})});
  ExpectError(kInvalidArgument, "cannot be transformed", {"DFT", {}, {half, {}, Whole(-1)}});
  ExpectError(kInvalidArgument, "dft_length is 0", {"DFT", {}, {half, Whole(0)}});
}

TEST(SignalTranslation, StftFramesOverlapOrLeaveGaps) {
  const HostTensor signal = F({1, 5, 1}, {1, 2, 4, 8, 16});
  Expect({"STFT",
          {},
          {signal, Whole(1), F({2}, {1, .5})},
          F({1, 4, 2, 2}, {2, 0, 0, 0, 4, 0, 0, 0, 8, 0, 0, 0, 16, 0, 0, 0})});
  Expect(
      {"STFT", {}, {signal, Whole(3), {}, Whole(2)}, F({1, 2, 2, 2}, {3, 0, -1, 0, 24, 0, -8, 0})});
  ExpectError(kInvalidArgument, "a frame has 6", {"STFT", {}, {signal, Whole(1), {}, Whole(6)}});
}

TEST(SignalTranslation, Tables) {
  Expect({"HannWindow", {}, {Whole(4)}, F({4}, {0, .5, 1, .5})});
  Expect({"HammingWindow", {{"periodic", 0}}, {Whole(3)}, F({3}, {4. / 46, 1, 4. / 46})});
  Expect({"BlackmanWindow", {{"output_datatype", 6}}, {Whole(4)}, Of(kS32, {4}, {0, 0, 1, 0})});
  // The corners are the bins 0, 1 and 3.
  Expect({"MelWeightMatrix",
          {},
          {Whole(1), Whole(14), Whole(8000), F({}, {0}), F({}, {4000})},
          F({8, 1}, {0, 1, .5, 0, 0, 0, 0, 0})});
}

TEST(IntegerTranslation, ProductsAreExact) {
  const HostTensor a = Of(kS32, {1, 2}, {4097, 1});
  Expect({"MatMul", {}, {a, Of(kS32, {2}, {4097, 2})}, Of(kS32, {1}, {16785411})});
  Expect({"Einsum", {{"equation", "ij,ij->"}}, {a, a}, Of(kS32, {}, {16785410})});
  Example gemm = {"Gemm",
                  {{"alpha", 2.f}, {"beta", -3.f}, {"transB", 1}},
                  {a, a, Of(kS32, {}, {1})},
                  Of(kS32, {1, 1}, {33570817})};
  Expect(gemm);
  gemm.attributes["alpha"] = .5f;
  ExpectError(kUnimplemented, "alpha=0.5 on integers", gemm);
}

TEST(RecurrentTranslation, ActivationsTakeTheirNumbersInTurn) {
  using Names = std::vector<std::string>;
  // z is 0.25 for any input, and the candidate is half of the clipped input.
  Expect({"GRU",
          {{"activations", Names{"Affine", "LeakyRelu"}},
           {"activation_alpha", std::vector{0.f, .5f}},
           {"activation_beta", std::vector{.25f}},
           {"clip", 4.f}},
          {F({2, 1, 1}, {-2, -8}), F({1, 3, 1}, {0, 0, 1}), Zeros({1, 3, 1})},
          F({2, 1, 1, 1}, {-.75, -1.6875})});
}

TEST(RecurrentTranslation, AnEmptySequenceEndsWithZeros) {
  const auto bf16 = [](const Dims& shape, const std::vector<double>& values) {
    return Of(kBF16, shape, values);
  };
  Expect({"RNN",
          {{"activations", std::vector<std::string>{"Relu"}}},
          {bf16({1, 2, 1}, {1, 2}),
           bf16({1, 1, 1}, {1}),
           bf16({1, 1, 1}, {1}),
           {},
           Of(kS32, {2}, {0, 1}),
           bf16({1, 2, 1}, {10, 20})},
          bf16({1, 2, 1}, {0, 22}),
          22,
          1});
}

constexpr int64_t kDraws = 4000;

HostTensor Sampled(const std::string& type, const Attributes& attributes,
                   const std::optional<HostTensor>& input = {}, double run = 0) {
  Model model = {.opset = 22, .outputs = {{"y"}}, .nodes = {{"", type, {}, {"y"}, attributes}}};
  model.outputs[0].dtype = type == "Multinomial" ? kS32 : kF32;
  if (input) {
    model.nodes[0].inputs = {"x"};
    model.initializers["x"] = std::make_shared<HostTensor>(*input);
  }
  const Graph graph = Import(model, {}, {}, reference::Run).value();
  const HostTensors counter = {{kRunCounterInput, Of(kU64, {}, {run})}};
  return *EvaluateValues(graph, graph.outputs(), counter, reference::Run).value().at("y");
}

// Within about four standard errors.
void ExpectMoments(const HostTensor& x, double mean, double variance) {
  ASSERT_EQ(x.elements(), kDraws);
  double sum = 0;
  double squares = 0;
  for (int64_t i = 0; i < kDraws; ++i) {
    sum += x.Get(i);
    squares += std::pow(x.Get(i) - mean, 2);
  }
  EXPECT_NEAR(sum / kDraws, mean, 4 * std::sqrt(variance / kDraws));
  EXPECT_NEAR(squares / kDraws, variance, .1 * variance);
}

TEST(RandomTranslation, Distributions) {
  const Dims shape = {kDraws};
  ExpectMoments(
      Sampled("RandomUniform", {{"seed", 1.f}, {"shape", shape}, {"low", 2.f}, {"high", 8.f}}), 5,
      3);
  ExpectMoments(
      Sampled("RandomNormalLike", {{"seed", 1.f}, {"mean", -1.f}, {"scale", 3.f}}, Zeros(shape)),
      -1, 9);
  ExpectMoments(Sampled("Bernoulli", {{"seed", 1.f}}, F(shape, std::vector(kDraws, .25))), .25,
                .1875);
  const HostTensor classes =
      Sampled("Multinomial", {{"seed", 1.f}, {"sample_size", kDraws}},
              F({1, 5}, {-HUGE_VAL, 90, -HUGE_VAL, 90 + std::log(3), -HUGE_VAL}));
  ExpectMoments(classes, 2.5, .75);
  for (int64_t i = 0; i < kDraws; ++i) ASSERT_EQ(std::abs(classes.Get(i) - 2), 1);
}

TEST(RandomTranslation, OnlyTheSameSeedAndRunRepeat) {
  const auto draw = [](Attributes attributes, double run) {
    attributes["shape"] = Dims{3};
    const HostTensor x = Sampled("RandomUniform", attributes, {}, run);
    return std::array{x.Get(0), x.Get(1), x.Get(2)};
  };
  EXPECT_EQ(draw({{"seed", 1.f}}, 0), draw({{"seed", 1.f}}, 0));
  EXPECT_NE(draw({{"seed", 1.f}}, 0), draw({{"seed", 1.f}}, 1));
  EXPECT_NE(draw({{"seed", 1.f}}, 0), draw({{"seed", 2.f}}, 0));
  EXPECT_NE(draw({}, 0), draw({}, 0));
}

}  // namespace
}  // namespace tessera::graph::onnx
