// The passes that recognise what exporters write. The references stand in for the kernels.

#include <cmath>
#include <limits>
#include <memory>
#include <numbers>
#include <string>
#include <variant>
#include <vector>

#include "cl/runtime/testing.h"
#include "core/ops/conversion.h"
#include "core/ops/elementwise.h"
#include "core/ops/expression.h"
#include "core/ops/matrix.h"
#include "core/ops/movement.h"
#include "core/ops/normalization.h"
#include "core/ops/pooling.h"
#include "core/ops/reduction.h"
#include "gmock/gmock.h"
#include "graph/ir/views.h"
#include "graph/passes/passes.h"
#include "graph/tests/testing.h"
#include "gtest/gtest.h"
#include "reference/reference.h"

namespace tessera::graph {
namespace {

using enum DataType;
using enum Binary::Function;
using enum Unary::Function;
using testing::Contains;
using testing::ElementsAre;
using testing::Not;
using Names = std::vector<std::string>;

constexpr double kRoot2 = std::numbers::sqrt2;

class Patterns : public testing::Test, public TestGraph {
 protected:
  ValueId Times(ValueId a, auto b) { return Call(kMultiply, a, b); }

  // The graph that gives `result` and `others`.
  Graph GraphOf(ValueId result, const ValueIds& others = {}) const {
    Graph whole = graph;
    Must(whole.AddOutput("result", result));
    for (const auto& [name, id] : others) Must(whole.AddOutput(name, id));
    return whole;
  }

  static std::string LayerName(const Operator& op) {
    const auto* unary = op.As<Unary>();
    return unary == nullptr ? op.name()
                            : Unary::FunctionNames()[static_cast<size_t>(unary->function)];
  }

  // An expression counts as its steps.
  static Names Layers(const Graph& graph) {
    Names names;
    for (const Node& node : graph.nodes()) {
      if (node.op.As<Permute>() != nullptr || node.op.As<Reshape>() != nullptr ||
          node.op.As<Relabel>() != nullptr)
        continue;
      const auto* expression = node.op.As<Expression>();
      if (expression == nullptr) {
        names.push_back(LayerName(node.op));
        continue;
      }
      for (const Expression::Step& step : Must(expression->Parse(graph.InfosOf(node.inputs))))
        names.push_back(std::visit(&LayerName, step.function));
    }
    return names;
  }

  // The operators that remain after optimisation, except data movement. Checks that the results are
  // the same.
  Names Optimized(ValueId result, const ValueIds& others = {}) const {
    const Graph whole = GraphOf(result, others);
    const Graph optimized = Must(Optimize(whole, reference::Run));
    ExpectClose(Interpret(optimized, inputs), Interpret(whole, inputs));
    return Layers(optimized);
  }
};

class LayerNorms : public Patterns {
 protected:
  ValueId Mean(ValueId src, const Dims& axes) {
    return Apply(Reduce{Reduce::Function::kMean, axes, true}, src);
  }
  ValueId Centred(const Dims& axes) {
    const ValueId x = Input({2, 4, 4});
    return Call(kSubtract, x, Mean(x, axes));
  }
  ValueId Divided(ValueId centred, ValueId squares, const Dims& axes) {
    return Call(kDivide, centred, Call(kSqrt, Call(kAdd, Mean(squares, axes), 0.01)));
  }
};

TEST_F(LayerNorms, Collapse) {
  for (const Dims& axes : std::vector<Dims>{{-1}, {1}, {2, 1}, {}}) {
    const ValueId d = Centred(axes);
    for (const ValueId squares : {Call(kSquare, d), Times(d, d), Call(kPower, d, 2)}) {
      const ValueId normal = Divided(d, squares, axes);
      const ValueId scaled = Times(Constant({4}), normal);
      for (const ValueId result : {normal, scaled, Sum(scaled, Constant({4, 1}))})
        EXPECT_THAT(Optimized(result), ElementsAre("layer_norm"));
    }
  }
}

TEST_F(LayerNorms, CollapseWithTheBracketMultipliedOut) {
  const ValueId x = Input({2, 4, 4});
  const ValueId mean = Mean(x, {2});
  const ValueId root =
      Call(kSqrt, Call(kAdd, Mean(Call(kSquare, Call(kSubtract, x, mean)), {2}), 0.01));
  const ValueId factor = Times(Call(kReciprocal, root), Constant({4}));
  const ValueId shift = Call(kSubtract, Constant({4}), Times(mean, factor));
  EXPECT_THAT(Optimized(Sum(Times(x, factor), shift)), ElementsAre("layer_norm"));
  EXPECT_THAT(Optimized(Sum(Times(Relu(x), factor), shift)), Not(Contains("layer_norm")));
}

TEST_F(LayerNorms, WithoutCentringAreRmsNorms) {
  const ValueId x = Input({2, 4, 4});
  const ValueId root = Call(kSqrt, Call(kAdd, Mean(Call(kSquare, x), {-1}), 0.01));
  for (const ValueId normal : {Call(kDivide, x, root), Times(x, Call(kReciprocal, root)),
                               Times(Call(kDivide, Number(1), root), x)}) {
    EXPECT_THAT(Optimized(normal), ElementsAre("rms_norm"));
    EXPECT_THAT(Optimized(Times(Constant({4}), normal)), ElementsAre("rms_norm"));
  }
  EXPECT_THAT(Optimized(Call(kDivide, Input({2, 4, 4}), root)), Not(Contains("rms_norm")));
}

TEST_F(Patterns, LogSoftmaxCollapsesAlongOneAxis) {
  const auto expanded = [&](int64_t greatest_axis, int64_t sum_axis) {
    const ValueId x = Input({2, 4, 4});
    const ValueId d =
        Call(kSubtract, x, Apply(Reduce{Reduce::Function::kMax, {greatest_axis}, true}, x));
    const ValueId sum = Apply(Reduce{Reduce::Function::kSum, {sum_axis}, true}, Call(kExp, d));
    return Call(kSubtract, d, Call(kLog, sum));
  };
  EXPECT_THAT(Optimized(expanded(2, -1)), ElementsAre("softmax"));
  EXPECT_THAT(Optimized(expanded(1, 2)), Not(Contains("softmax")));
}

// As jax2tf exports them: sums that drop their axis, and reshapes that put it back.
class JaxForms : public Patterns {
 protected:
  ValueId Reduced(Reduce::Function function, ValueId src, int64_t axis) {
    return Apply(Reduce{function, {axis}, false}, src);
  }
  ValueId Norm(double factor, const Dims& restored, int64_t axis_of_squares = 1) {
    const ValueId mean = Times(Reduced(Reduce::Function::kSum, x_, 1), factor);
    const ValueId squares =
        Call(kDivide, Reduced(Reduce::Function::kSum, Times(x_, x_), axis_of_squares), 4);
    const ValueId variance = Call(kMax, Number(0), Call(kSubtract, squares, Times(mean, mean)));
    const ValueId inverse =
        Call(kReciprocal, Call(kSqrt, Call(kAdd, Apply(Reshape{restored}, variance), 0.01)));
    const ValueId centred = Call(kSubtract, x_, Apply(Reshape{restored}, mean));
    return Sum(Times(centred, Times(inverse, Constant({4, 1}))), Constant({4, 1}));
  }
  ValueId Probabilities(double initial, const Dims& restored) {
    const ValueId greatest = Call(kMax, Number(initial), Reduced(Reduce::Function::kMax, x_, 1));
    const ValueId powers = Call(kExp, Call(kSubtract, x_, Apply(Reshape{restored}, greatest)));
    return Call(kDivide, powers,
                Apply(Reshape{restored}, Reduced(Reduce::Function::kSum, powers, 1)));
  }

  const ValueId x_ = Input({4, 4, 4});
};

TEST_F(JaxForms, OfANormCollapseIfTheStatisticsLineUp) {
  EXPECT_THAT(Optimized(Norm(0.25, {4, 1, 4})), ElementsAre("layer_norm"));
  for (const ValueId other :
       {Norm(0.2, {4, 1, 4}), Norm(0.25, {4, 4, 1}), Norm(0.25, {4, 4}), Norm(0.25, {4, 1, 4}, 2)})
    EXPECT_THAT(Optimized(other), Not(Contains("layer_norm")));
}

TEST_F(JaxForms, OfASoftmaxCollapseIfTheStatisticsLineUp) {
  const double lowest = -std::numeric_limits<double>::infinity();
  EXPECT_THAT(Optimized(Probabilities(lowest, {4, 1, 4})), ElementsAre("softmax"));
  for (const ValueId other : {Probabilities(lowest, {4, 4, 1}), Probabilities(5, {4, 1, 4})})
    EXPECT_THAT(Optimized(other), Not(Contains("softmax")));
}

TEST_F(LayerNorms, StopAtWhatOthersReadOrWhatBroadcasts) {
  const ValueId d = Centred({2});
  const ValueId normal = Divided(d, Times(d, d), {-1});
  EXPECT_THAT(Optimized(Times(normal, Constant({4})), {{"normal", normal}}),
              ElementsAre("layer_norm", "binary"));
  EXPECT_THAT(Optimized(Times(normal, Constant({3, 1, 1, 4}))),
              ElementsAre("layer_norm", "binary"));
}

TEST_F(LayerNorms, LeaveNearMisses) {
  const ValueId d = Centred({2});
  for (const Names& names :
       {Optimized(Divided(d, Times(d, d), {1})), Optimized(Divided(d, Call(kPower, d, 4), {2})),
        Optimized(Divided(Centred({2}), Times(d, d), {2})),
        Optimized(Divided(d, Times(d, d), {2}), {{"centred", d}})})
    EXPECT_THAT(names, Not(Contains("layer_norm")));
}

class Gates : public Patterns {
 protected:
  ValueId ErfGate(ValueId x, double divisor = kRoot2) {
    return Call(kAdd, Call(kErf, Call(kDivide, x, divisor)), 1);
  }
  ValueId TanhForm(ValueId x, ValueId cube_term) {
    const ValueId inner = Times(Sum(x, cube_term), std::sqrt(2 / std::numbers::pi));
    return Times(Times(x, 0.5), Call(kAdd, Call(kTanh, inner), 1));
  }
};

TEST_F(Gates, GeluCollapsesInAnyOrder) {
  const ValueId x = Input(F32({40}), -4, 4);
  for (const ValueId gate : {ErfGate(x), Sum(Number(1), Call(kErf, Times(x, 1 / kRoot2)))}) {
    for (const ValueId result : {Times(Times(x, gate), 0.5), Times(Times(x, 0.5), gate),
                                 Times(Times(gate, 0.5), x), Call(kDivide, Times(gate, x), 2)})
      EXPECT_THAT(Optimized(result), ElementsAre("gelu"));
  }
  for (const ValueId term :
       {Times(Call(kPower, x, 3), 0.044715), Times(Times(x, Times(x, x)), 0.044715),
        Times(Times(Times(x, 0.044715), x), x)})
    EXPECT_THAT(Optimized(TanhForm(x, term)), ElementsAre("gelu_tanh"));
}

TEST_F(Gates, ConstantsMayBeRoundedToF16) {
  const ValueId x = Input(TensorInfo(kF16, {4}));
  EXPECT_THAT(Layers(Must(RunPass(GraphOf(Times(Times(x, ErfGate(x)), 0.5)), RecognizeGelus))),
              Contains("gelu"));
  EXPECT_THAT(Layers(Must(RunPass(GraphOf(TanhForm(x, Times(Call(kPower, x, 3), 0.044715))),
                                  RecognizeGelus))),
              Contains("gelu_tanh"));
}

TEST_F(Gates, MoveIntoTheLayerBefore) {
  const ValueId x = Sum(Product(Input({2, 3, 4}), Constant({4, 5})), Constant({5}));
  EXPECT_THAT(Optimized(Times(Times(x, ErfGate(x)), 0.5)), ElementsAre("gemm"));
  EXPECT_THAT(Optimized(Times(Call(kLogistic, x), x)), ElementsAre("gemm"));
}

TEST_F(Gates, LeaveNearMisses) {
  const ValueId x = Input({9});
  const ValueId gate = ErfGate(x);
  for (const Names& names :
       {Optimized(Times(Times(x, ErfGate(x, 1.414)), 0.5)), Optimized(Times(Times(x, gate), 0.51)),
        Optimized(Times(Times(Input({9}), gate), 0.5)),
        Optimized(Times(Times(x, gate), 0.5), {{"gate", gate}})})
    EXPECT_THAT(names, Contains("erf"));
  EXPECT_THAT(Optimized(TanhForm(x, Times(Call(kPower, x, 3), 0.045))), Contains("tanh"));
}

TEST_F(Gates, SwishNeedsOneValueAndNoOtherReader) {
  const ValueId x = Input({9});
  const ValueId gate = Call(kLogistic, x);
  EXPECT_THAT(Optimized(Times(x, gate)), ElementsAre("swish"));
  EXPECT_THAT(Optimized(Times(Input({9}), gate)), ElementsAre("logistic", "binary"));
  EXPECT_THAT(Optimized(Times(x, gate), {{"gate", gate}}), ElementsAre("logistic", "binary"));
}

TEST_F(Gates, HardSwishNeedsItsOwnNumbers) {
  const ValueId x = Input(F32({40}), -8, 8);
  const auto clamped = [&](float limit) {
    return Apply(Unary{kClamp, 0, limit}, Call(kAdd, x, 3));
  };
  const auto gate = [&](float slope) { return Apply(Unary{kHardSigmoid, slope, 0.5f}, x); };
  for (const ValueId result : {Call(kDivide, Times(x, clamped(6)), 6),
                               Times(x, Times(clamped(6), 1.0 / 6)), Times(gate(1.f / 6), x)})
    EXPECT_THAT(Optimized(result), ElementsAre("hard_swish"));
  for (const ValueId result : {Call(kDivide, Times(x, clamped(5)), 6), Times(gate(0.2f), x)})
    EXPECT_THAT(Optimized(result), Not(Contains("hard_swish")));
}

class Attentions : public Patterns {
 protected:
  ValueId Columns(ValueId rows) { return Apply(Permute{{0, 2, 3, 1}}, rows); }
  ValueId Choice(ValueId condition, ValueId a, ValueId b) {
    return Apply(Where(), {{"condition", condition}, {"a", a}, {"b", b}});
  }
  ValueId Attended(ValueId scores, const Softmax& softmax = {}) {
    return Product(Apply(softmax, scores), value_);
  }

  const ValueId query_ = Input({2, 3, 5, 4});
  const ValueId key_ = Input({2, 5, 3, 4});
  const ValueId value_ = Input({2, 3, 5, 6});
  const ValueId scores_ = Product(query_, Columns(key_));
  const ValueId flags_ =
      Apply(Relation{Relation::Function::kLess}, {{"a", Constant({5, 5})}, {"b", Number(0)}});
};

TEST_F(Attentions, CollapseWhereverTheScaleIs) {
  for (const ValueId scores :
       {scores_, Call(kDivide, scores_, 3), Times(scores_, 0.3),
        Product(Times(query_, 0.3), Columns(key_)), Product(query_, Columns(Times(key_, 0.3))),
        Product(Times(query_, 0.6), Times(Columns(key_), 0.6))}) {
    EXPECT_THAT(Optimized(Attended(scores)), ElementsAre("attention"));
    EXPECT_THAT(Optimized(Attended(Sum(Input({2, 1, 1, 5}), scores))), ElementsAre("attention"));
  }
}

TEST_F(Attentions, TakeKeysThatAreTransposedWithTheirBatchFlattened) {
  const Dims shape = {2, 3, 5, 4};
  const ValueId key = Input(shape);
  const auto scores = [&](const Dims& flat) {
    const ValueId transposed = Apply(Permute{{0, 2, 1}}, Apply(Reshape{flat}, key));
    return Product(query_, Apply(Reshape{{shape[0], shape[1], shape[3], shape[2]}}, transposed));
  };
  const auto reshapes = [&](const Dims& flat) {
    const ValueId result = Attended(scores(flat));
    EXPECT_THAT(Optimized(result), ElementsAre("attention"));
    const Graph optimized = Must(Optimize(GraphOf(result, {}), reference::Run));
    return std::ranges::count(optimized.nodes(), "reshape",
                              [](const Node& node) { return node.op.name(); });
  };
  EXPECT_EQ(reshapes({-1, shape[2], shape[3]}), 0);
  EXPECT_EQ(reshapes({-1, shape[1] * shape[2], shape[3]}), 2);
}

TEST_F(Attentions, ReadGroupedHeadsInPlace) {
  const ValueId query = Input({2, 6, 3, 4});
  const auto repeated = [&](const Dims& shape, const Dims& repeats) {
    return Apply(Reshape{{2, 6, 5, 4}}, Apply(Repeat{repeats}, Input(shape)));
  };
  const auto attended = [&](ValueId key, ValueId value) {
    const ValueId columns = Apply(Permute{{0, 1, 3, 2}}, key);
    return Optimized(Product(Apply(Softmax(), Product(query, columns)), value));
  };
  const auto grouped = [&] { return repeated({2, 2, 1, 5, 4}, {1, 1, 3, 1, 1}); };
  EXPECT_THAT(attended(grouped(), grouped()), ElementsAre("attention"));
  for (const ValueId other :
       {repeated({2, 3, 1, 5, 4}, {1, 1, 2, 1, 1}), repeated({2, 1, 3, 5, 4}, {1, 2, 1, 1, 1}),
        repeated({2, 2, 1, 5, 4}, {1, 1, 1, 3, 1}), repeated({2, 2, 1, 5, 4}, {3, 1, 1, 1, 1})})
    EXPECT_THAT(attended(grouped(), other), Contains("tile"));
}

TEST_F(Attentions, SelectAsTheGraphDoesWhateverTheKeysHold) {
  const ValueId none = graph.AddConstant("none", std::make_shared<HostTensor>(kBool, Dims{5}));
  const double infinity = std::numeric_limits<double>::infinity();
  for (const double key : {0.5, infinity, std::nan("")}) {
    inputs.at("x1").Set(0, key);
    inputs.at("x2").Set(7, key);
    for (const double number : {-infinity, double{std::numeric_limits<float>::lowest()}, -1.0}) {
      const ValueId fill = Number(number);
      for (const ValueId scores :
           {Choice(flags_, scores_, fill), Choice(flags_, fill, scores_),
            Choice(none, scores_, fill), Sum(Choice(flags_, scores_, fill), Constant({5})),
            Choice(flags_, Sum(scores_, Constant({5})), fill)}) {
        const ValueId weights = Apply(Softmax(), scores);
        const ValueId guarded = Choice(Apply(Classify{.nan = true}, weights), Number(0), weights);
        for (const ValueId each : {weights, guarded})
          EXPECT_THAT(Optimized(Product(each, value_)), ElementsAre("attention"));
      }
    }
  }
}

TEST_F(Attentions, LeaveNearMisses) {
  const ValueId matrix = Input({5, 5});
  for (const Names& names :
       {Optimized(Attended(scores_, {.axis = 2})), Optimized(Attended(scores_, {.log = true})),
        Optimized(Attended(Times(scores_, -1))), Optimized(Attended(Times(scores_, 0))),
        Optimized(Attended(Times(scores_, Constant({5})))),
        Optimized(Attended(Choice(flags_, scores_, Constant({5})))),
        Optimized(Attended(Product(matrix, matrix))),
        Optimized(Attended(scores_), {{"scores", scores_}})})
    EXPECT_THAT(names, Contains("softmax"));
}

TEST_F(Patterns, WeightProductsAreOneMatrixProductAndShareTheirWeights) {
  const ValueId weights = Constant({4, 5});
  const ValueId result =
      Sum(Product(Input({2, 3, 4}), weights), Product(Input({6, 1, 1, 4}), weights));
  EXPECT_THAT(Optimized(result), ElementsAre("matmul", "matmul", "binary"));
  const Graph optimized = Must(Optimize(GraphOf(result), reference::Run));
  std::vector<SharedTensor> copies;
  for (const Node& node : optimized.nodes()) {
    if (node.op.As<MatMul>() == nullptr) continue;
    EXPECT_EQ(optimized.InfosOf(node.inputs),
              (TensorInfos{{"a", F32({6, 4})}, {"b", F32({5, 4})}}));
    copies.push_back(optimized.value(node.inputs.at("b")).constant);
  }
  EXPECT_NE(copies.at(0), nullptr);
  EXPECT_EQ(copies.at(0), copies.at(1));
}

TEST_F(Patterns, WeightProductsKeepAxesThatCannotMerge) {
  const ValueIds operands = {
      {"a", Input({2, 4, 4})}, {"b", Constant({4, 4})}, {"c", Input({4, 1})}};
  EXPECT_THAT(Optimized(Apply(Gemm{.beta = 1}, operands)), ElementsAre("gemm"));
  EXPECT_THAT(Optimized(Apply(MatMul{.transpose_a = true},
                              {{"a", operands.at("a")}, {"b", operands.at("b")}})),
              ElementsAre("matmul"));
}

// The scales are powers of two, so that floats round no differently from integers.
class QuantizedLayers : public Patterns {
 protected:
  ValueId Real(ValueId integers, const Quantization& quantization, int64_t axis = 0) {
    return Apply(Dequantize{axis}, Must(graph.WithQuantization(integers, quantization)));
  }
  ValueId Activations(const Dims& shape) {
    return Real(Input(TensorInfo(kU8, shape), 0, 255), {{0.25f}, 120});
  }
  ValueId Parameters(DataType type, const Dims& shape, const std::vector<float>& scales,
                     int64_t axis = 0) {
    const auto data = std::make_shared<HostTensor>(RandomTensor({type, shape}, -9, 9));
    return Real(graph.AddConstant("parameters", data), {scales}, axis);
  }
  ValueId Weights(const Dims& shape, int64_t axis) {
    return Parameters(kS8, shape, {0.5f, 0.25f, 0.125f}, axis);
  }
  ValueId Bias() { return Parameters(kS32, {3}, {0.125f, 0.0625f, 0.03125f}); }
  ValueId Convolution(ValueId weights, ValueId bias) {
    return Apply(Conv2d{.layout = kNchw, .pad = {1, 1, 1, 1}},
                 {{"src", Activations({1, 3, 4, 4})}, {"weights", weights}, {"bias", bias}});
  }
  // Of the first operand of each convolution and matrix product.
  std::vector<DataType> FactorTypes(ValueId result) const {
    const Graph optimized = Must(RunPass(GraphOf(result), RecognizeQuantizedLayers));
    std::vector<DataType> types;
    for (const Node& node : optimized.nodes()) {
      if (node.op.As<Conv2d>() != nullptr)
        types.push_back(optimized.value(node.inputs.at("src")).info.dtype);
      if (node.op.As<MatMul>() != nullptr || node.op.As<QuantizedGemm>() != nullptr)
        types.push_back(optimized.value(node.inputs.at("a")).info.dtype);
    }
    return types;
  }
  ValueId Quantized(ValueId real, float scale = 2) {
    TensorInfo dst(kU8, {});
    dst.quantization = {{scale}, 100};
    return Must(graph.Add("quantize", Quantize(), {{"src", real}}, {{"dst", dst}})).at("dst");
  }
};

TEST_F(QuantizedLayers, ConvolutionsTakeTheirBiasAndBounds) {
  const ValueId y = Convolution(Weights({3, 3, 2, 2}, 0), Bias());
  for (const ValueId result : {y, Relu(y), Apply(Unary{kClamp, -15, 33}, y)})
    EXPECT_THAT(Optimized(Quantized(result)), ElementsAre("conv2d"));
  const ValueId depthwise = Apply(DepthwiseConv2d(), {{"src", Activations({1, 4, 4, 3})},
                                                      {"weights", Weights({1, 3, 3, 3}, 3)}});
  EXPECT_THAT(Optimized(Quantized(depthwise)), ElementsAre("depthwise_conv2d"));
}

TEST_F(QuantizedLayers, MatrixProducts) {
  const ValueId product = Product(Activations({2, 4, 5}), Weights({5, 3}, 1));
  const ValueId gemm =
      Apply(Gemm{.transpose_b = true},
            {{"a", Activations({4, 5})}, {"b", Weights({3, 5}, 0)}, {"bias", Bias()}});
  for (const ValueId result : {product, Relu(Sum(Bias(), product)), gemm})
    EXPECT_THAT(Optimized(Quantized(result)), ElementsAre("quantized_gemm"));
}

TEST_F(QuantizedLayers, SumsAndPools) {
  const ValueId x = Activations({1, 3, 4, 4});
  const ValueId sum = Sum(x, Real(Input(TensorInfo(kU8, {3, 4, 4}), 0, 255), {{0.5f}, 99}));
  EXPECT_THAT(Optimized(Quantized(sum)), ElementsAre("binary"));
  EXPECT_THAT(Optimized(Quantized(Relu(sum))),
              ElementsAre("dequantize", "dequantize", "binary", "quantize", "dequantize", "relu",
                          "quantize"));
  EXPECT_THAT(Optimized(Quantized(sum), {{"x", x}}), ElementsAre("dequantize", "binary"));
  for (const Pool& pool : {Pool{.layout = kNchw, .kernel = {3, 3}, .pad = {1}},
                           Pool{.function = Pool::Function::kAverage, .layout = kNchw}})
    EXPECT_THAT(Optimized(Quantized(Apply(pool, x), 0.125f)), ElementsAre("pool"));
  EXPECT_THAT(Optimized(Quantized(Apply(Reduce{Reduce::Function::kMean, {2, 3}}, x), 0.125f)),
              ElementsAre("reduce"));
}

TEST_F(QuantizedLayers, SeeThroughReshapesAndPermutations) {
  const ValueId line = Apply(Conv2d{.layout = kNchw},
                             {{"src", Apply(Reshape{{1, 2, 1, 5}}, Activations({1, 2, 5}))},
                              {"weights", Apply(Reshape{{3, 2, 1, 2}}, Weights({3, 2, 2}, 0))},
                              {"bias", Bias()}});
  EXPECT_THAT(Optimized(Quantized(Relu(Apply(Reshape{{1, 3, 4}}, line)))), ElementsAre("conv2d"));
  // As the importer orders the weights of two groups, which then share their three scales.
  const ValueId grouped =
      Apply(Permute{{0, 2, 1, 3}}, Apply(Reshape{{2, 2, 3, 4}}, Weights({4, 3, 2, 2}, 1)));
  const ValueId spread = Apply(
      TransposedConv2d{.layout = kNchw, .stride = {2, 2}, .groups = 2},
      {{"src", Activations({1, 4, 3, 3})}, {"weights", Apply(Reshape{{6, 2, 2, 2}}, grouped)}});
  EXPECT_THAT(Optimized(Quantized(spread)), ElementsAre("transposed_conv2d"));
  const ValueId columns = Apply(Permute{{1, 0}}, Weights({3, 5}, 0));
  EXPECT_THAT(Optimized(Quantized(Apply(Permute{{1, 0}}, Product(Activations({4, 5}), columns)))),
              ElementsAre("quantized_gemm"));
}

TEST_F(QuantizedLayers, CancelAroundAReshape) {
  const ValueId flat =
      Apply(Reshape{{6}}, Real(Input(TensorInfo(kU8, {2, 3}), 0, 255), {{2}, 100}));
  EXPECT_THAT(Optimized(Quantized(flat)), ElementsAre());
  EXPECT_THAT(Optimized(Quantized(flat, 3)), ElementsAre("quantize"));
}

TEST_F(QuantizedLayers, KeepExactSumsWhereFloatsMustFollow) {
  const ValueId weights = Weights({3, 3, 2, 2}, 0);
  for (const ValueId result :
       {Convolution(weights, Bias()), Quantized(Convolution(weights, Constant({3}))),
        Quantized(Convolution(weights, Parameters(kS32, {3}, {0.5f}))),
        Sum(Product(Activations({4, 5}), Weights({5, 3}, 1)), Constant({3}))}) {
    EXPECT_THAT(Optimized(result), Not(testing::IsEmpty()));
    EXPECT_THAT(FactorTypes(result), ElementsAre(kU8));
  }
}

TEST_F(QuantizedLayers, StayInFloatsIfIntegersWouldDiffer) {
  const ValueId mixed = Apply(Reshape{{2, 3}}, Weights({3, 2}, 0));
  EXPECT_THAT(FactorTypes(Quantized(Product(Activations({4, 2}), mixed))), ElementsAre(kF32));
  const int64_t depth = 1 << 17;  // 135 * 128 of these pass 2^31.
  EXPECT_THAT(FactorTypes(Quantized(Product(Activations({1, depth}), Weights({depth, 3}, 1)))),
              ElementsAre(kF32));
}

TEST_F(QuantizedLayers, KeepABiasAtTheEndOfItsRangeOrWithAnotherScale) {
  const auto ends =
      std::make_shared<HostTensor>(kS32, Dims{3}, std::vector<double>{INT32_MAX, INT32_MIN, 0});
  for (const float scale : {0x1p-26f, 0x1.004p-26f}) {
    const ValueId weights = Parameters(kS8, {3, 3, 2, 2}, {0x1p-24f});
    const ValueId bias = Real(graph.AddConstant("bias", ends), {{scale}});
    const ValueId result = Quantized(Convolution(weights, bias), 32 / 99.46f);
    EXPECT_THAT(Optimized(result), Contains("conv2d"));
    EXPECT_THAT(FactorTypes(result), ElementsAre(kU8));
  }
}

TEST_F(QuantizedLayers, LeaveNearMisses) {
  const ValueId weights = Weights({3, 3, 2, 2}, 0);
  const ValueId y = Convolution(weights, Bias());
  for (const ValueId result :
       {Convolution(Weights({3, 3, 2, 2}, 1), Bias()),
        Convolution(weights, Parameters(kS32, {3}, {1})),
        Convolution(weights, Parameters(kS32, {3}, {0.5f})), Convolution(weights, Constant({3})),
        Call(kAbs, y), Product(Activations({4, 3}), Weights({3, 3}, 0))})
    EXPECT_THAT(Optimized(Quantized(result)), Contains("quantize"));
  EXPECT_THAT(Optimized(Quantized(y), {{"real", y}}), Contains("quantize"));
}

}  // namespace
}  // namespace tessera::graph
