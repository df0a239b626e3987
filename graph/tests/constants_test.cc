// Derived constants: their identity from shape to shape, their laziness, and the host's arithmetic.

#include <atomic>
#include <cstdint>
#include <memory>
#include <set>
#include <vector>

#include "cl/runtime/testing.h"
#include "core/ops/catalogue.h"
#include "core/ops/known_operators.h"
#include "core/threads.h"
#include "graph/ir/constant_cache.h"
#include "graph/ir/eval/host_evaluator.h"
#include "graph/ir/views.h"
#include "graph/passes/passes.h"
#include "graph/tests/testing.h"
#include "gtest/gtest.h"
#include "reference/reference.h"

namespace tessera::graph {
namespace {

Evaluator HostAlone() {
  return HostEvaluator(1 << 20, [](const Problem& problem, const HostTensors&) {
    return Unimplemented("the host lacks ", problem.op().name());
  });
}

std::set<SharedTensor> ConstantsOf(const Graph& graph, int64_t least_elements = 0) {
  std::set<SharedTensor> constants;
  for (const Value& value : graph.values()) {
    if (value.constant != nullptr && value.info.elements() >= least_elements)
      constants.insert(value.constant);
  }
  return constants;
}

class Constants : public testing::Test {
 protected:
  // As if in a mapped file.
  SharedTensor Weights(const Dims& shape) {
    const auto data = std::make_shared<const HostTensor>(source_.RandomTensor(F32(shape), -.1, .1));
    return std::make_shared<const HostTensor>(
        HostTensor::Borrowed(DataType::kF32, shape, nullptr, [this, data] {
          ++loads_;
          return SharedTensor(data);
        }));
  }

  // Its small constants are made anew each time, as an importer's are.
  TestGraph Network(int64_t batch) {
    TestGraph g;
    const ValueId x = Must(g.graph.AddInput("x", F32({batch, 32, 3, 3})));
    g.inputs["x"] = TestGraph().RandomTensor(F32({batch, 32, 3, 3}));
    ValueId y = g.Apply(Conv2d{.layout = kNchw},
                        {{"src", x}, {"weights", g.graph.AddConstant("filters", filters_)}});
    y = g.Apply(Reshape{{batch, 64}}, g.Relu(g.Normalized(y)));
    g.Output(g.Sum(g.Product(y, g.graph.AddConstant("matrix", matrix_)), g.Constant({100})));
    return g;
  }

  Graph Optimized(const TestGraph& g, bool f16 = false) {
    return Must(Optimize(g.graph, HostAlone(), f16, &cache_));
  }

  TestGraph source_;
  std::atomic<int> loads_ = 0;
  ConstantCache cache_;
  SharedTensor filters_ = Weights({64, 32, 3, 3});
  SharedTensor matrix_ = Weights({64, 100});
};

TEST_F(Constants, AreTheSameAtEveryShapeAndReadOnlyForTheFirst) {
  for (const bool f16 : {false, true}) {
    const Graph first = Optimized(Network(1), f16);
    loads_ = 0;
    EXPECT_EQ(ConstantsOf(Optimized(Network(2), f16)), ConstantsOf(first));
    EXPECT_EQ(loads_, 0);
    EXPECT_EQ(ConstantsOf(first, 1000).size(), 2);
    for (const SharedTensor& large : ConstantsOf(first, 1000)) EXPECT_TRUE(large->bytes().empty());
  }
  const TestGraph g = Network(3);
  ExpectClose(Interpret(Optimized(g), g.inputs), Interpret(g.graph, g.inputs));
}

TEST_F(Constants, AreTheSameForAllThreads) {
  std::vector<Graph> graphs(8);
  ParallelFor(graphs.size(), 4, [&](size_t i, size_t /*thread*/) {
    graphs[i] = Optimized(Network(static_cast<int64_t>(i) + 1));
  });
  for (const Graph& graph : graphs) EXPECT_EQ(ConstantsOf(graph), ConstantsOf(graphs[0]));
}

TEST_F(Constants, DifferIfAnAttributeOrAnOperandDoes) {
  TestGraph g;
  const ValueId matrix = g.graph.AddConstant("matrix", matrix_);
  for (const float number : {2.f, 3.f}) {
    g.Output(g.Call(Binary::Function::kMultiply, matrix, number));
    g.Output(g.Apply(Unary{Unary::Function::kLinear, number}, matrix));
    g.Output(g.Apply(Slice{.starts = {static_cast<int64_t>(number)}, .ends = {60}}, matrix));
  }
  ExpectClose(Interpret(Optimized(g), {}), Interpret(g.graph, {}));
}

TEST_F(Constants, DieWithTheirGraphs) {
  std::vector<std::weak_ptr<const HostTensor>> masks;
  for (const int64_t size : {5, 100}) {
    TestGraph g;
    const ValueId ones = g.Apply(Sequence{{size, size}, 1}, ValueIds());
    g.Output(g.Sum(g.Input({size, size}), g.Apply(Triangular(), ones)));
    masks.push_back(*ConstantsOf(Optimized(g)).begin());
  }
  for (const auto& mask : masks) EXPECT_TRUE(mask.expired());
}

TEST_F(Constants, ATiedTableHasOneCopy) {
  for (const bool f16 : {false, true}) {
    TestGraph g;
    const ValueId table = g.graph.AddConstant("table", matrix_);
    const ValueId tokens = g.Input(TensorInfo(DataType::kS64, {1, 3}), 0, 63);
    const ValueId rows = g.Apply(Gather(), {{"src", table}, {"indices", tokens}});
    g.Output(g.Product(rows, g.Apply(Permute(), table)));
    const std::set<SharedTensor> constants = ConstantsOf(Optimized(g, f16));
    ASSERT_EQ(constants.size(), 1);
    EXPECT_EQ(*constants.begin() == matrix_, !f16);
  }
}

TEST_F(Constants, ATableOfPositionsIsSlicedOnTheDevice) {
  const auto embedded = [&](int64_t length, bool as_weights) {
    TestGraph g;
    const ValueId positions = g.Converted(Sequence{{length}, 0, 1}, {}, DataType::kS64);
    const ValueId rows =
        g.Apply(Gather(), {{"src", g.graph.AddConstant("table", matrix_)}, {"indices", positions}});
    g.Output(as_weights ? g.Product(g.Input({2, length}), rows)
                        : g.Sum(g.Input({length, 100}), rows));
    return g;
  };
  for (const bool f16 : {false, true}) {
    const Graph first = Optimized(embedded(3, false), f16);
    loads_ = 0;
    EXPECT_EQ(ConstantsOf(Optimized(embedded(4, false), f16)), ConstantsOf(first));
    EXPECT_EQ(loads_, 0);
  }
  for (const bool as_weights : {false, true}) {
    const TestGraph g = embedded(5, as_weights);
    EXPECT_EQ(ConstantsOf(Optimized(g)).contains(matrix_), !as_weights);
    ExpectClose(Interpret(Optimized(g), g.inputs), Interpret(g.graph, g.inputs));
  }
}

TEST_F(Constants, ALongDerivationLoadsInBoundedTime) {
  TestGraph g;
  ValueId x = g.graph.AddConstant("matrix", matrix_);
  for (int i = 0; i < 40; ++i)
    x = g.Call(Binary::Function::kMax, g.Relu(x), g.Call(Unary::Function::kNegate, x));
  g.Output(x);
  const HostTensors folded = Interpret(Optimized(g), {});
  EXPECT_LT(loads_, 1000);
  ExpectClose(folded, Interpret(g.graph, {}));
}

TEST(HostArrays, MatchTheReferences) {
  for (const char* line : {
           "cast dtype=f32 src=700x801 dst_dtype=f16",
           "cast dtype=f16 src=3x700 dst_dtype=s8",
           "cast dtype=s32 src=1030 dst_dtype=bf16",
           "binary function=multiply dtype=f32 a=37x5x3x3 b=37x1x1x1",
           "binary function=subtract dtype=s16 a=9x1x70 b=11x1",
           "matmul dtype=f32 a=2x1x33x1 b=3x1x70",
           "compare function=less dtype=f32 a=600x1 b=3",
           "where dtype=f16 condition=40x1 a=1x30 b=40x30",
           "dequantize dtype=s8 src=3x400 axis=0 src_scale=0.5,0.3,2",
           "quantize dtype=f32 src=1500 dst_dtype=u8 dst_scale=0.7 dst_zero_point=3",
           "slice dtype=u8 src=70x41x3 starts=-1,39 steps=-2,-1",
           "tile dtype=s64 src=3x1x5 repeats=2,40,3",
           "concat dtype=f16 src0=300x2x500 src1=300x0x500 src2=300x3x500 axis=1",
           "triangular dtype=f32 src=2x5x7 diagonal=1",
           "triangular dtype=s8 src=7x5 upper=0 diagonal=-2",
       }) {
    SCOPED_TRACE(line);
    const Problem problem = Must(ParseCase(line)).problem;
    TestGraph g;
    HostTensors inputs;
    for (const std::string& slot : problem.inputs())
      inputs[slot] = g.RandomTensor(problem.tensor(slot), slot == "condition" ? 0 : -200, 200);
    if (inputs.contains("condition")) inputs["condition"].Set(3, 0);
    const HostTensors actual = Must(HostAlone()(problem, inputs));
    const HostTensors expected = Must(reference::Run(problem, inputs));
    EXPECT_EQ(actual.at("dst").info(), expected.at("dst").info());
    EXPECT_TRUE(std::ranges::equal(actual.at("dst").bytes(), expected.at("dst").bytes()));
  }
}

TEST(HostArrays, PermuteInEveryOrder) {
  for (const Dims& shape : {Dims{35, 2, 3, 67}, Dims{2, 700, 1, 401}}) {
    const HostTensor src = TestGraph().RandomTensor(F32(shape));
    std::vector<int> axes = {0, 1, 2, 3};
    do {
      const TensorInfo view = Must(src.info().Permute(axes));
      const HostTensor copy = CopyOfView(src, view);
      for (int64_t i = 0; i < copy.elements(); i += 1 + copy.elements() / 3001) {
        int64_t from = 0;
        for (int axis = 0; axis < 4; ++axis)
          from += i / copy.info().stride(axis) % view.dim(axis) * view.stride(axis);
        ASSERT_EQ(copy.Get(i), src.Get(from));
      }
    } while (std::ranges::next_permutation(axes).found);
  }
}

}  // namespace
}  // namespace tessera::graph
