// What exporters write and rely on, beyond what is in ONNX's own tests. The expected values are
// ONNX Runtime's, or exact where it rounds.

#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <optional>
#include <vector>

#include "graph/import/onnx/tests/node_examples.h"
#include "graph/import/onnx/tests/programs.h"
#include "gtest/gtest.h"

namespace tessera::graph::onnx {
namespace {

using enum DataType;
using enum absl::StatusCode;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

HostTensor Ramp(int64_t length, DataType type = kF32) {
  std::vector<double> values(length);
  std::iota(values.begin(), values.end(), 0);
  return Of(type, {length}, values);
}

HostTensor Exact(const std::vector<int64_t>& values) {
  HostTensor tensor(kS64, {std::ssize(values)});
  std::memcpy(tensor.bytes().data(), values.data(), tensor.bytes().size());
  return tensor;
}

TEST(ExportedForms, NearestReadsThePixelOfTheExactPosition) {
  const Attributes torch = {{"coordinate_transformation_mode", "asymmetric"},
                            {"nearest_mode", "floor"}};
  for (const auto& [p, q] : {std::pair{1, 5}, {3, 5}, {6, 5}, {17, 10}, {1, 7}, {9, 7}, {32, 13}}) {
    const int64_t inputs = int64_t{6} * q;
    HostTensor picked = Zeros({int64_t{6} * p});
    for (int64_t x = 0; x < picked.elements(); ++x) picked.Set(x, std::floor(1.0 * x * q / p));
    const HostTensor scale = F({1}, {1.0 * p / q});
    Expect({"Resize", torch, {Ramp(inputs), {}, scale}, picked});
    Expect({"Resize", torch, {Ramp(inputs), {}, {}, List({6.0 * p})}, picked});
    Expect({"Upsample", {}, {Ramp(inputs), scale}, picked, 9});
  }
  Expect({"Resize", torch, {Ramp(3, kS32), {}, F({1}, {1.5})}, Of(kS32, {4}, {0, 0, 1, 2})});
}

TEST(ExportedForms, ResizeFollowsWholeLengths) {
  const auto linear = [](const char* coordinates) {
    return Attributes{{"mode", "linear"}, {"coordinate_transformation_mode", coordinates}};
  };
  Expect({"Resize", linear("align_corners"), {Ramp(4), {}, F({1}, {.8})}, F({3}, {0, 1.5, 3})});
  Expect({"Resize", linear("half_pixel_symmetric"), {Ramp(5), {}, F({1}, {.5})}, F({2}, {1, 3})});
  Expect({"Resize", linear("half_pixel"), {Ramp(5), {}, F({1}, {1.1})}, Ramp(5)});
  Expect({"Resize", {}, {Zeros({480}), {}, F({1}, {800. / 480})}, Zeros({800})});
  Attributes keeping = linear("asymmetric");
  keeping["keep_aspect_ratio_policy"] = "not_larger";
  Expect({"Resize",
          keeping,
          {F({3, 2}, {0, 0, 1, 1, 2, 2}), {}, {}, List({9, 1})},
          F({2, 1}, {0, 2})});
}

// PyTorch's phases. ONNX Runtime's are those of its rounding errors.
TEST(ExportedForms, AnEmptyBinOfASpectrumHasAPhase) {
  using programs::Const, programs::Int, programs::Op;
  const auto tangents = [](const char* source, const std::vector<double>& x) {
    return programs::Runner(
        {{"x", F({1, 2, 2}, x)}},
        {Op(source, {"x"}, {"bins"}), Const("0", Int(0)), Const("1", Int(1)),
         Op("Transpose", {"bins"}, {"parts"}), Op("Gather", {"parts", "0"}, {"real"}),
         Op("Gather", {"parts", "1"}, {"imaginary"}), Op("Div", {"imaginary", "real"}, {"ratio"}),
         Op("Abs", {"ratio"}, {"y"})},
        {"y"})();
  };
  EXPECT_EQ(tangents("DFT", {0, 1, 0, 1}), "2x1: inf 0");
  EXPECT_EQ(tangents("Relu", {0, 2, 0, 0}), "2x1: inf nan");
}

TEST(ExportedForms, Windows) {
  const HostTensor pair = F({1, 1, 2}, {1, 10});
  Expect({"MaxUnpool",
          {{"kernel_shape", Dims{2, 2}}, {"strides", Dims{2, 2}}},
          {F({1, 1, 1, 1}, {7}), Of(kS64, {1, 1, 1, 1}, {4}), List({1, 1, 3, 3})},
          F({1, 1, 3, 3}, {0, 0, 0, 0, 7, 0, 0, 0, 0})});
  for (const char* padding : {"SAME_UPPER", "SAME_LOWER"}) {
    Expect({"ConvTranspose",
            {{"auto_pad", padding}, {"strides", Dims{2}}},
            {pair, F({1, 1, 1}, {1})},
            F({1, 1, 3}, {1, 0, 10})});
  }
  Expect({"MaxPool",
          {{"kernel_shape", Dims{3}}, {"strides", Dims{2}}, {"ceil_mode", 1}, {"auto_pad", ""}},
          {pair},
          F({1, 1, 1}, {10})});
  Expect({"AveragePool",
          {{"kernel_shape", Dims{2}}, {"auto_pad", "SAME_UPPER"}, {"pads", Dims{1, 1}}},
          {pair},
          F({1, 1, 2}, {5.5, 10})});
}

TEST(ExportedForms, ExtremeValues) {
  const HostTensor ends = Of(kF16, {2}, {-kInfinity, kInfinity});
  Expect({"Clip", {}, {ends}, Of(kF16, {2}, {-65504, 65504})});
  Expect({"Clip", {}, {ends, Of(kF16, {}, {0})}, Of(kF16, {2}, {0, 65504})});
  Expect({"IsInf", {{"detect_positive", 0}, {"detect_negative", 0}}, {ends}, {kBool, {2}}});
  Expect({"Shrink", {}, {F({2}, {kNan, 2})}, F({2}, {0, 2})});
  Expect({"ThresholdedRelu", {}, {F({2}, {kNan, 2})}, F({2}, {0, 2})});
  Expect({"Pow", {}, {F({2}, {-1, -1}), List({0x1p24 + 1, 0x1p24 + 2})}, F({2}, {-1, 1})});
  Expect({"LpNormalization", {}, {F({2}, {3e-30, 4e-30})}, F({2}, {.6, .8})});
  const HostTensor large = Of(kF16, {}, {60000});
  Expect({"Mean", {}, {large, large}, large});
}

// The references refuse these integers, so they are compared after the host has made a shape of
// them.
TEST(ExportedForms, IntegersPast53Bits) {
  constexpr int64_t kLarge = (int64_t{1} << 60) + 1;
  const auto expect_shape = [](Node node, const std::vector<HostTensor>& inputs, const Dims& rest) {
    Model model = {.opset = 18, .outputs = {{"y"}}};
    model.initializers["modulus"] = std::make_shared<HostTensor>(List({8}));
    for (const HostTensor& input : inputs) {
      node.inputs.push_back(absl::StrCat("x", node.inputs.size()));
      model.initializers[node.inputs.back()] = std::make_shared<HostTensor>(input);
    }
    node.outputs = {"large"};
    model.nodes = {node,
                   {"", "Mod", {"large", "modulus"}, {"shape"}},
                   {"", "ConstantOfShape", {"shape"}, {"y"}}};
    const absl::StatusOr<Graph> graph = Import(model, {}, {}, reference::Run);
    ASSERT_TRUE(graph.ok()) << graph.status();
    EXPECT_EQ(graph->value(graph->outputs().at("y")).info.shape, rest);
  };
  expect_shape({.type = "Pad"}, {List({2, 3}), List({2, -1}), Exact({kLarge})}, {1, 1, 2});
  expect_shape({.type = "Range"}, {Exact({kLarge + 4}), Exact({kLarge - 1}), List({-2})},
               {5, 3, 1});
}

TEST(ExportedForms, Quantization) {
  const HostTensor zero = Of(kU8, {}, {0});
  const HostTensor scale = Of(kF16, {}, {.43});
  // The quotient is 127.47, which f16 rounds to 127.5.
  Expect({"QuantizeLinear", {}, {Of(kF16, {}, {54.8125}), scale, zero}, Of(kU8, {}, {128})});
  Expect({"QuantizeLinear", {}, {Of(kF16, {}, {54.8125}), scale, zero}, Of(kU8, {}, {127}), 21});
  Expect({"QuantizeLinear",
          {{"axis", 0}},
          {F({3}, {3, 0, 5e-30}), F({3}, {1, 0, 1e-30}), HostTensor(kS8, {3})},
          Of(kS8, {3}, {3, 0, 5})});
  Expect({"DequantizeLinear", {{"axis", 0}}, {HostTensor(kS8, {0}), Zeros({0})}, Zeros({0})});
  const HostTensor one = F({}, {1});
  Expect({"QLinearConv",
          {},
          {Of(kU8, {1, 1, 1}, {3}), one, zero, Of(kU8, {2, 1, 1}, {2, 2}), F({2}, {1, 0}), zero,
           one, zero},
          Of(kU8, {1, 2, 1}, {6, 0})});
  Expect({"com.microsoft.QuantizeLinear",
          {},
          {F({}, {300}), one, Of(kU16, {}, {1})},
          Of(kU16, {}, {301}),
          9});
  Example softmax = {"com.microsoft.QLinearSoftmax",
                     {{"opset", 11}},
                     {HostTensor(kU8, {1, 2, 2}), one, zero, F({}, {1. / 256}), zero},
                     Of(kU8, {1, 2, 2}, {128, 128, 128, 128})};
  Expect(softmax);
  softmax.attributes["axis"] = 1;
  softmax.result = Of(kU8, {1, 2, 2}, {64, 64, 64, 64});
  Expect(softmax);
}

TEST(ExportedForms, EmptyInputsAndLists) {
  const HostTensor row = F({1, 2}, {1, 2});
  Expect({"Concat", {{"axis", 1}}, {Zeros({0}), row, Zeros({0, 0})}, row});
  Expect({"GatherND", {}, {F({2}, {1, 2}), HostTensor(kS64, {2, 0})}, F({2, 2}, {1, 2, 1, 2})});
  Expect({"ScatterND",
          {{"reduction", "add"}},
          {F({2}, {1, 2}), HostTensor(kS64, {2, 0}), F({2, 2}, {10, 20, 100, 200})},
          F({2}, {111, 222})});
  const HostTensor cube = Zeros({1, 1, 1});
  Expect({"RNN", {{"activation_alpha", Dims()}}, {cube, cube, cube}, Zeros({1, 1, 1, 1})});
}

TEST(ExportedForms, ScattersOfBools) {
  const std::vector<std::optional<HostTensor>> inputs = {Of(kBool, {3}, {1, 0, 1}), List({0, 1, 2}),
                                                         Of(kBool, {3}, {1, 1, 0})};
  Expect({"ScatterElements", {{"reduction", "add"}}, inputs, Of(kBool, {3}, {1, 1, 1})});
  Expect({"ScatterElements", {{"reduction", "mul"}}, inputs, Of(kBool, {3}, {1, 0, 0})});
}

TEST(ExportedForms, OldAndExperimentalOperators) {
  const HostTensor image = F({1, 2, 1, 2}, {1, 2, 3, 4});
  Expect({"ImageScaler",
          {{"scale", 2.f}, {"bias", std::vector<float>{10, 20}}},
          {image},
          F({1, 2, 1, 2}, {12, 14, 26, 28}),
          8});
  Expect({"Crop", {{"border", Dims{1, 0, 0, 0}}}, {image}, F({1, 2, 1, 1}, {2, 4}), 8});
  Expect({"Affine", {{"alpha", 2.f}, {"beta", 1.f}}, {F({}, {2})}, F({}, {5}), 8});
  Expect({"ScaledTanh", {{"alpha", 2.f}, {"beta", .3f}}, {F({}, {1})}, F({}, {.582625}), 8});
  Expect({"DynamicSlice", {}, {Ramp(3), List({1}), List({2})}, F({1}, {1}), 9});
  Expect({"Reshape", {{"shape", Dims{-1}}}, {image}, F({4}, {1, 2, 3, 4}), 4});
  Expect({"Cast", {{"to", "INT32"}}, {Ramp(2)}, Ramp(2, kS32), 5});
  Expect({"Concat", {}, {F({1, 1}, {1}), F({1, 1}, {2})}, F({1, 2}, {1, 2}), 3});
  ExpectError(kUnimplemented, "before opset 6", {"Tile", {}, {image, List({2}), List({0})}, {}, 5});
}

TEST(ExportedForms, ABadIndexIsAnErrorThatNamesItsNode) {
  const auto expect_error = [](const Example& example) {
    ExpectError(kInvalidArgument, "'result'", example);
    ExpectError(kInvalidArgument, "is out", example);
  };
  const HostTensor scores = F({2, 2}, {1, 2, 3, 4});
  const HostTensor cube = Zeros({1, 2, 1});
  for (const double index : {-1, 3}) {
    expect_error({"NegativeLogLikelihoodLoss", {{"ignore_index", 7}}, {scores, List({0, index})}});
    expect_error({"ReverseSequence", {}, {scores, List({0, index})}});
    expect_error({"TensorScatter", {}, {cube, Zeros({1, 1, 1}), List({index})}});
    expect_error({"RotaryEmbedding",
                  {},
                  {Zeros({1, 1, 1, 2}), Zeros({2, 1}), Zeros({2, 1}), Of(kS64, {1, 1}, {index})}});
    expect_error({"MaxUnpool",
                  {{"kernel_shape", Dims{2}}},
                  {Zeros({1, 1, 1}), Of(kS64, {1, 1, 1}, {index})}});
    Expect({"NegativeLogLikelihoodLoss",
            {{"ignore_index", static_cast<int64_t>(index)}},
            {scores, List({1, index}), F({2}, {5, 6})},
            F({}, {-2})});
  }
}

}  // namespace
}  // namespace tessera::graph::onnx
