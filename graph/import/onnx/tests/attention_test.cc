// The operators of transformers, which are newer than the ONNX tests that the build has.

#include <cmath>
#include <vector>

#include "graph/import/onnx/tests/node_examples.h"
#include "gtest/gtest.h"

namespace tessera::graph::onnx {
namespace {

using enum DataType;
using enum absl::StatusCode;

TEST(AttentionTranslation, ACausalQuerySeesThePast) {
  Expect({"Attention",
          {{"is_causal", 1}, {"q_num_heads", 2}, {"kv_num_heads", 1}},
          {Zeros({1, 2, 2}),
           Zeros({1, 2, 1}),
           F({1, 2, 1}, {3, 8}),
           {},
           Zeros({1, 1, 1, 1}),
           F({1, 1, 1, 1}, {1})},
          F({1, 2, 2}, {2, 2, 4, 4})});
}

// All scores are equal, so each of two queries gives the mean of the values 1, 2, 4, 8 that it
// sees.
Example Means(const Attributes& attributes, const std::vector<double>& means) {
  const int64_t batch = std::ssize(means) / 2;
  HostTensor values = Zeros({batch, 1, 4, 1});
  for (int64_t i = 0; i < values.elements(); ++i) values.Set(i, 1 << (i % 4));
  return {"Attention",
          attributes,
          {Zeros({batch, 1, 2, 1}), Zeros({batch, 1, 4, 1}), values, {}, {}, {}, {}},
          F({batch, 1, 2, 1}, means),
          25};
}

Example With(Example example, size_t index, const HostTensor& input) {
  example.inputs[index] = input;
  return example;
}

TEST(AttentionTranslation, Windows) {
  Expect(Means({{"left_window_size", 0}, {"right_window_size", 1}}, {1.5, 3}));
  Expect(Means({{"left_window_size", 0}, {"is_causal", 1}}, {1, 2}));
  Expect(With(Means({{"right_window_size", 1}}, {2, 3}), 3, Of(kBool, {4}, {0, 1, 1, 1})));
  const Example after_a_past = Means({{"left_window_size", 1}, {"right_window_size", 0}}, {5, 1.5});
  Expect(With(With(after_a_past, 4, Zeros({1, 1, 2, 1})), 5, F({1, 1, 2, 1}, {100, 9})));
  ExpectError(kInvalidArgument, "left_window_size=-2", Means({{"left_window_size", -2}}, {0, 0}));
}

TEST(AttentionTranslation, EachSampleHasItsOwnNumberOfKeys) {
  const HostTensor lengths = Of(kS64, {2}, {1, 3});
  Expect(With(Means({}, {1, 1, 7. / 3, 7. / 3}), 6, lengths));
  Expect(With(Means({{"is_causal", 1}}, {0, 1, 1.5, 7. / 3}), 6, lengths));
  const Example masked = With(Means({}, {1, 1, 2, 2}), 3, F({4}, {std::log(2), 0, 0, 0}));
  Expect(With(masked, 6, lengths));
  ExpectError(kInvalidArgument, "input 6 is 2, but must be 1", With(Means({}, {0, 0}), 6, lengths));
}

TEST(AttentionTranslation, AShortMaskHidesTheLaterKeys) {
  Expect(With(Means({}, {1.5, 1.5}), 3, Zeros({2})));
  Expect(With(Means({}, {2, 1}), 3, Of(kBool, {2, 2}, {0, 1, 1, 0})));
}

TEST(AttentionTranslation, HidesKeysThatHoldNan) {
  const HostTensor stale = F({1, 1, 4, 1}, {0, 0, NAN, NAN});
  for (const float cap : {0.f, 2.f}) {
    const Example plain = With(Means({{"softcap", cap}}, {1.5, 1.5}), 1, stale);
    const Example biased = With(plain, 3, Zeros({4}));
    Expect(With(plain, 3, Of(kBool, {4}, {1, 1, 0, 0})));
    Expect(With(plain, 3, Zeros({2})));
    Expect(With(biased, 6, List({2})));
    Example windowed = biased;
    windowed.attributes["right_window_size"] = 0;
    windowed.result.Set(0, 1);
    Expect(windowed);
  }
}

TEST(AttentionTranslation, CapsTheScoresAndGivesEachStage) {
  const double capped = 2 * std::tanh(1.5);
  const double weight = 1 / (1 + std::exp(1 - capped));
  Example example = {
      "Attention",
      {{"softcap", 2.f}, {"scale", 3.f}},
      {F({1, 2, 1, 1}, {1, 0}), F({1, 1, 2, 1}, {1, 0}), F({1, 1, 2, 1}, {1, 0}), F({2}, {0, 1})},
      F({1, 2, 1, 1}, {weight, 1 / (1 + std::exp(1))})};
  Expect(example);
  example.output = 3;
  const std::vector<std::vector<double>> stages = {
      {3, 0}, {capped, 0}, {capped, 1}, {weight, 1 - weight}};
  for (int64_t stage = 0; stage < 4; ++stage) {
    example.attributes["qk_matmul_output_mode"] = stage;
    example.result = F({1, 1, 1, 2}, stages[stage]);
    Expect(With(example, 0, F({1, 1, 1, 1}, {1})));
  }
  Expect(
      With(Means({{"softcap", 2.f}, {"is_causal", 1}}, {0, 2}), 3, Of(kBool, {4}, {0, 1, 1, 1})));
}

TEST(RotaryEmbeddingTranslation, RotatesHalvesOrNeighbours) {
  Example example = {"RotaryEmbedding",
                     {},
                     {F({1, 1, 1, 4}, {1, 2, 3, 4}), F({1, 1, 2}, {0, .6}), F({1, 1, 2}, {1, .8})},
                     F({1, 1, 1, 4}, {-3, -2, 1, 4})};
  Expect(example);
  example.attributes["interleaved"] = 1;
  example.result = F({1, 1, 1, 4}, {-2, 1, -1.4, 4.8});
  Expect(example);
  ExpectError(kInvalidArgument, "gives angles of 1x1x4", With(example, 2, Zeros({1, 1, 4})));
  example.attributes["rotary_embedding_dim"] = 3;
  ExpectError(kInvalidArgument, "it rotates 3 features", example);
}

TEST(RotaryEmbeddingTranslation, LooksUpPositionsAndKeepsTheRestOfEachHead) {
  const Example example = {"RotaryEmbedding",
                           {{"num_heads", 2}, {"rotary_embedding_dim", 2}},
                           {F({1, 2, 6}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}),
                            F({3, 1}, {1, 0, -1}), F({3, 1}, {0, 1, 0}), Of(kS64, {1, 2}, {2, 1})},
                           F({1, 2, 6}, {-1, -2, 3, -4, -5, 6, -8, 7, 9, -11, 10, 12})};
  Expect(example);
  ExpectError(kInvalidArgument, "index 3 is outside", With(example, 3, Of(kS64, {1, 2}, {2, 3})));
}

TEST(TensorScatterTranslation, WritesEachSampleFromItsOwnPosition) {
  Example example = {"TensorScatter",
                     {},
                     {F({2, 3, 1}, {1, 2, 3, 4, 5, 6}), F({2, 2, 1}, {10, 20, 30, 40}), {}},
                     F({2, 3, 1}, {10, 20, 3, 30, 40, 6}),
                     24};
  Expect(example);
  example.attributes["mode"] = "circular";
  example.result = F({2, 3, 1}, {1, 10, 20, 40, 5, 30});
  Expect(With(example, 2, Of(kS64, {2}, {1, 5})));
  ExpectError(kInvalidArgument, "the update has 4 positions", With(example, 1, Zeros({2, 4, 1})));
  example.attributes["axis"] = 0;
  ExpectError(kInvalidArgument, "axis 0 is the batch", example);
}

}  // namespace
}  // namespace tessera::graph::onnx
