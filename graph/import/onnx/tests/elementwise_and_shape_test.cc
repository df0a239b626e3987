// What ONNX's own node tests leave out. The expected values are worked out by hand.

#include <optional>
#include <vector>

#include "graph/import/onnx/tests/node_examples.h"

namespace tessera::graph::onnx {
namespace {

using enum DataType;
using enum absl::StatusCode;

TEST(ElementwiseTranslation, OldAndNewOpsets) {
  const HostTensor square = F({2, 2}, {1, 2, 3, 4});
  Expect({"Add",
          {{"broadcast", 1}, {"axis", 0}},
          {square, F({2}, {10, 20})},
          F({2, 2}, {11, 12, 23, 24}),
          6});
  Expect({"Clip", {{"max", 2.f}}, {square}, F({2, 2}, {1, 2, 2, 2}), 6});
  Expect({"Clip", {}, {square, F({}, {3})}, F({2, 2}, {3, 3, 3, 4})});
  Expect({"Clip", {}, {square, F({}, {3}), F({}, {2})}, F({2, 2}, {2, 2, 2, 2})});
  Expect({"Gelu", {}, {F({}, {1})}, F({}, {0.841345})});
  Expect({"Gelu", {{"approximate", "tanh"}}, {F({}, {1})}, F({}, {0.841192})});
  Expect({"Swish", {{"alpha", 2.f}}, {F({}, {1})}, F({}, {0.880797}), 24});
  Expect({"SwiGLU", {{"alpha", 2.f}}, {F({}, {1}), F({}, {2})}, F({}, {1.761594}), 28});
  Expect({"GeGLU", {}, {F({}, {1}), F({}, {2})}, F({}, {1.682689}), 29});
  Expect({"Mod",
          {},
          {F({4}, {5.5, -5.5, 5.5, -4}), F({4}, {2, 2, -2, 2})},
          F({4}, {1.5, .5, -.5, 0}),
          28});
  Expect({"Gemm", {{"transA", 1}}, {F({2}, {1, 10}), square}, F({2}, {31, 42}), 29});
  Expect({"Gemm", {{"transA", 1}}, {F({1, 2, 1}, {1, 10}), square}, F({1, 1, 2}, {31, 42}), 29});
  Expect({"MeanVarianceNormalization",
          {{"axes", Dims{0}}, {"epsilon", 2.f}},
          {F({2}, {1, 5})},
          F({2}, {-.5, .5}),
          29});
  Expect({"BitwiseXor", {}, {List({6, -1}), List({3})}, List({5, -4})});
  Expect({"Pow", {}, {List({3, 10}), F({2}, {20, .5})}, List({3486784401, 3})});
  Expect({"Pow", {}, {F({2}, {-3, 4}), List({2})}, F({2}, {9, 16})});
  ExpectError(kUnimplemented, "training", {"Dropout", {}, {square}, square, 6});
  ExpectError(kUnimplemented, "string", {"Cast", {{"to", 8}}, {square}, square});
  ExpectError(kUnimplemented, "uint64", {"Abs", {}, {Of(kU64, {}, {1})}, square});
}

TEST(ElementwiseTranslation, ComputesKnownF64Exactly) {
  const auto d = [](const std::vector<double>& values) {
    return Of(kF64, {std::ssize(values)}, values);
  };
  const HostTensor large = d({0x1p40 + 1});
  Expect({"Add", {}, {large, d({1, 0.5})}, d({0x1p40 + 2, 0x1p40 + 1.5})});
  Expect({"Clip", {}, {d({1e300, 1}), large}, d({1e300, 0x1p40 + 1})});
  Expect({"Pow", {}, {large, F({}, {1})}, large});
  Expect({"Greater", {}, {large, d({0x1p40})}, Of(kBool, {1}, {1})});
  Expect({"ReduceSum", {}, {d({0x1p40, 1})}, large});
  Expect({"Range", {}, {large, d({0x1p40 + 3}), d({1})}, d({0x1p40 + 1, 0x1p40 + 2})});
  Expect({"Cast", {{"to", 7}}, {d({0x1p40 + 1.75})}, List({0x1p40 + 1})});
  ExpectError(kUnimplemented, "f64", {"Softmax", {}, {large}, large});
}

TEST(ShapeTranslation, CropsAndPadsAboutTheCentre) {
  Expect({"CenterCropPad", {}, {F({1, 4}, {1, 2, 3, 4}), List({4, 1})}, F({4, 1}, {0, 2, 0, 0})});
  Expect({"CenterCropPad", {{"axes", Dims{-1}}}, {F({1, 1}, {7}), List({2})}, F({1, 2}, {7, 0})});
}

TEST(IndexingTranslation, ScattersAMean) {
  const Attributes mean = {{"reduction", "mean"}};
  Expect({"ScatterElements", mean, {F({2}, {1, 2}), List({0, 0}), F({2}, {3, 5})}, F({2}, {3, 2})});
  Expect({"ScatterND",
          mean,
          {Of(kS8, {3}, {127, -1, 5}), Of(kS64, {2, 1}, {0, 1}), Of(kS8, {2}, {126, -2})},
          Of(kS8, {3}, {126, -2, 5})});
}

TEST(ShapeTranslation, OldAndNewOpsets) {
  const HostTensor row = F({1, 4}, {1, 2, 3, 4});
  Expect({"Constant", {{"value_ints", Dims{4, 5}}}, {}, List({4, 5})});
  Expect({"Squeeze", {}, {row}, F({4}, {1, 2, 3, 4})});
  Expect({"Shape", {}, {F({}, {1})}, List({})});
  Expect({"Range", {}, {F({}, {3}), F({}, {1}), F({}, {1})}, Zeros({0})});
  Expect(
      {"Slice", {}, {row, List({-2}), List({-1e19}), List({1}), List({-1})}, F({1, 3}, {3, 2, 1})});
  Expect({"Pad",
          {{"mode", "wrap"}},
          {row, List({-1, 2}), std::nullopt, List({-1})},
          F({1, 5}, {2, 3, 4, 2, 3})});
  Expect({"ScatterElements",
          {{"axis", 1}, {"reduction", "max"}},
          {row, Of(kS64, {1, 2}, {0, 0}), F({1, 2}, {9, 7})},
          F({1, 4}, {9, 2, 3, 4})});
  Expect({"OneHot", {}, {List({-1}), List({2}), F({2}, {5, 6})}, F({1, 2}, {5, 5}), 9});
}

TEST(ShapeTranslation, JoinsAnyNumberOfInputs) {
  Example example = {"Concat", {{"axis", 0}}, {}, Zeros({129})};
  for (int i = 0; i < 129; ++i) {
    example.inputs.emplace_back(F({1}, {1.0 * i}));
    example.result.Set(i, i);
  }
  Expect(example);
}

TEST(ShapeTranslation, RefusesMistakes) {
  const HostTensor row = F({1, 2}, {1, 2});
  ExpectError(kInvalidArgument, "index 2 is outside",
              {"Gather", {{"axis", 1}}, {row, List({2})}, row});
  ExpectError(kInvalidArgument, "is not 1", {"Squeeze", {}, {row, List({1})}, row});
  ExpectError(kInvalidArgument, "twice", {"Unsqueeze", {}, {row, List({0, -4})}, row});
  ExpectError(kInvalidArgument, "do not make up", {"Split", {}, {row, List({2})}, row});
  ExpectError(kInvalidArgument, "negative", {"ConstantOfShape", {}, {List({-1})}, row});
  ExpectError(kInvalidArgument, "too many",
              {"Range", {}, {F({}, {0}), F({}, {1}), F({}, {0})}, row});
  ExpectError(kUnimplemented, "rank 9",
              {"Reshape", {}, {row, List({1, 1, 1, 1, 1, 1, 1, 1, 2})}, row});
}

}  // namespace
}  // namespace tessera::graph::onnx
