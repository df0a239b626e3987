// Static values, such as shapes, are computed on the host.

#include <algorithm>
#include <cstring>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "core/ops/case_line.h"
#include "core/ops/elementwise.h"
#include "core/ops/known_operators.h"
#include "graph/import/onnx/tests/node_examples.h"
#include "graph/ir/eval/host_evaluator.h"
#include "gtest/gtest.h"

namespace tessera::graph::onnx {
namespace {

using enum DataType;

absl::StatusOr<HostTensors> NoDevice(const Problem& problem, const HostTensors& /*inputs*/) {
  return absl::InternalError(problem.op().name() + " needs the device");
}

Problem ProblemOf(const std::string& line) {
  static const std::vector<Operator> kOperators = KnownOperators();
  return ParseCase(line, kOperators).value().problem;
}

// Few distinct values, so that there are ties. None is 0, and as indices they suit 3 places.
void ExpectAsTheReference(const std::string& line) {
  SCOPED_TRACE(line);
  const Problem problem = ProblemOf(line);
  std::mt19937 random(1);
  HostTensors inputs;
  for (const std::string& slot : problem.inputs()) {
    HostTensor& tensor = inputs[slot] = {problem.tensor(slot).dtype, problem.tensor(slot).shape};
    for (int64_t i = 0; i < tensor.elements(); ++i) {
      const double whole = std::vector{-3, -2, -1, 1, 2}[random() % 5];
      const double value = IsSigned(tensor.dtype()) ? whole : whole + 4;
      tensor.Set(
          i, tensor.dtype() == kBool ? whole > 0 : value * (IsFloat(tensor.dtype()) ? 1.25 : 1));
    }
  }
  const absl::StatusOr<HostTensors> results = HostEvaluator(1000, NoDevice)(problem, inputs);
  ASSERT_TRUE(results.ok()) << results.status();
  const HostTensors expected = reference::Run(problem, inputs).value();
  for (const auto& [slot, tensor] : expected) {
    for (int64_t i = 0; i < tensor.elements(); ++i) {
      const double result = results->at(slot).Get(i);
      if (std::isnan(result) && std::isnan(tensor.Get(i))) continue;
      EXPECT_EQ(result, tensor.Get(i)) << slot << " element " << i;
    }
  }
}

TEST(ShapeArithmetic, AgreesWithTheReference) {
  for (const std::string type : {"f32", "f16", "s64", "s32"}) {
    const auto expect = [&](const std::string& line) {
      ExpectAsTheReference(line + " dtype=" + type);
    };
    const auto each = [&](const std::string& line, const std::vector<std::string>& functions) {
      for (const std::string& function : functions) expect(line + " function=" + function);
    };
    each("unary src=20", {"abs", "negate", "sign", "square", "relu"});
    each("binary a=5x1x3 b=4x3",
         {"add", "subtract", "multiply", "divide", "min", "max", "fmod", "power"});
    each("compare a=9x1 b=9", Relation::FunctionNames());
    each("reduce src=3x4x2 axes=0,-1", {"min", "max", "sum", "mean", "product", "l1"});
    if (type[0] == 'f') {
      each("unary src=20", {"floor", "ceil", "round", "reciprocal", "sqrt", "exp", "log", "sin"});
      expect("unary src=20 function=clamp alpha=-2 beta=2");
    } else {
      each("binary a=9x1 b=9", {"modulo", "and", "or", "xor", "shift_left", "shift_right"});
      expect("scatter_elements src=3x4 indices=7x4 updates=7x4 update=add");
    }
    for (const char* line : {"where condition=9x1 a=9 b=scalar",
                             "cast src=20 dst_dtype=u8",
                             "cast src=9 dst_dtype=bool",
                             "reduce src=0x3 axes=0 function=product",
                             "arg_reduce src=9x7 axis=0 least=1",
                             "arg_reduce src=9x7 last=1",
                             "cumulative_sum src=4x3 axis=0 exclusive=1 reverse=1",
                             "top_k src=3x9 k=4",
                             "top_k src=9x2 axis=0 k=9 least=1",
                             "slice src=4x7 steps=-1,-3",
                             "tile src=2x1x3 repeats=2,3,2",
                             "pad src=3x4 before=2,-1 after=-1,3 value=7",
                             "concat src0=2x1 src1=2x0 src2=2x3 axis=-1",
                             "fill shape=2,3 value=-2 step=3",
                             "triangular src=2x4x5 diagonal=1",
                             "gather src=2x3x4 indices=2x5 axis=1",
                             "gather src=3 indices=scalar",
                             "gather_elements src=4x3 indices=2x6 axis=1",
                             "gather_nd src=2x3x3x2 indices=2x4x2 batch_axes=1",
                             "scatter_nd src=3x3x2 indices=5x2 updates=5x2"})
      expect(line);
  }
  for (const char* line :
       {"unary dtype=bool src=9 function=not", "binary dtype=u8 a=9 b=9 function=subtract",
        "reduce dtype=bool src=9x2 axes=1 function=max", "classify src=4 nan=1",
        "binary a=9x1 b=9 b_dtype=s64 function=power",
        "quantize dtype=s8 src=2x9 axis=0 dst_scale=0.5,0.02 dst_zero_point=3",
        "dequantize dtype=u8 src=9 src_scale=0.3 src_zero_point=4"})
    ExpectAsTheReference(line);
}

TEST(ShapeArithmetic, KeepsAll64Bits) {
  const HostTensors inputs = {{"a", List({0x1p62})}, {"b", List({1})}};
  const HostTensors outputs =
      HostEvaluator(1, NoDevice)(ProblemOf("binary dtype=s64 a=1 b=1"), inputs).value();
  int64_t sum = 0;
  std::memcpy(&sum, outputs.at("dst").bytes().data(), sizeof(sum));
  EXPECT_EQ(sum, (int64_t{1} << 62) + 1);
}

TEST(ShapeArithmetic, LeavesFaultsAndLargeTensorsToTheFallback) {
  const Evaluator evaluator = HostEvaluator(2, NoDevice);
  EXPECT_FALSE(evaluator(ProblemOf("binary dtype=s64 a=1 b=1 function=divide"),
                         {{"a", List({1})}, {"b", List({0})}})
                   .ok());
  EXPECT_FALSE(evaluator(ProblemOf("gather dtype=s64 src=1 indices=1"),
                         {{"src", List({1})}, {"indices", List({1})}})
                   .ok());
  EXPECT_FALSE(evaluator(ProblemOf("gather dtype=s64 src=1 indices=1 out_of_range=strict"),
                         {{"src", List({1})}, {"indices", List({-1})}})
                   .ok());
  EXPECT_FALSE(evaluator(ProblemOf("fill shape=3"), {}).ok());
}

TEST(ShapeArithmetic, ASideFromASquareRootNeedsNoDevice) {
  const Model model = {.opset = 17,
                       .inputs = {{"x"}},
                       .outputs = {{"y"}},
                       .initializers = {{"rest", std::make_shared<HostTensor>(List({-1}))}},
                       .nodes = {{"", "Shape", {"x"}, {"rows"}, {{"end", 1}}},
                                 {"", "Cast", {"rows"}, {"real"}, {{"to", 1}}},
                                 {"", "Sqrt", {"real"}, {"root"}},
                                 {"", "Cast", {"root"}, {"side"}, {{"to", 7}}},
                                 {"", "Concat", {"side", "rest"}, {"shape"}, {{"axis", 0}}},
                                 {"", "Reshape", {"x", "shape"}, {"y"}}}};
  const absl::StatusOr<Graph> graph = Import(model, {{"x", {kF32, {16, 3}}}}, {}, NoDevice);
  ASSERT_TRUE(graph.ok()) << graph.status();
  EXPECT_EQ(graph->value(graph->outputs().at("y")).info.shape, (Dims{4, 12}));
}

}  // namespace
}  // namespace tessera::graph::onnx
