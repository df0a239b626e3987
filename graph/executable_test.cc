#include "graph/executable.h"

#include <cstdint>
#include <vector>

#include "cl/runtime/testing.h"
#include "core/ops/conversion.h"
#include "core/ops/movement.h"
#include "gmock/gmock.h"
#include "graph/device_evaluator.h"
#include "graph/evaluate.h"
#include "graph/testing.h"
#include "gtest/gtest.h"

namespace tessera::graph {
namespace {

HostTensors Outputs(const Executable& executable, const HostTensors& inputs) {
  for (const auto& [name, tensor] : executable.inputs()) Must(tensor.Upload(inputs.at(name)));
  Event done;
  Must(executable.Run({}, &done));
  Must(done.Wait());
  HostTensors outputs;
  for (const auto& [name, tensor] : executable.outputs()) outputs[name] = Must(tensor.Download());
  return outputs;
}

Executable Checked(const TestGraph& g, bool optimize = true) {
  Executable executable = Must(Executable::Create(TestContext(), g.graph, {.optimize = optimize}));
  ExpectClose(Outputs(executable, g.inputs), Interpret(g.graph, g.inputs));
  return executable;
}

TEST(Executable, RandomGraphsMatchTheReferences) {
  int expressions = 0;
  for (uint32_t seed = 0; seed < 3; ++seed) {
    SCOPED_TRACE(seed);
    const TestGraph g = RandomGraph(seed, /*steps=*/7);
    const Executable fused = Checked(g, /*optimize=*/true);
    for (const Executable::Step& step : fused.steps())
      expressions += step.case_line.starts_with("expression") ? 1 : 0;
    Checked(g, /*optimize=*/false);
  }
  EXPECT_GT(expressions, 0);
}

TEST(Executable, StartsAfterTheEventsThatItWaitsFor) {
  TestGraph g;
  g.Output(g.Relu(g.Input({8})));
  const Executable executable = Checked(g);
  const Event gate = ClosedGate(TestContext());
  Event done;
  Must(executable.Run({&gate, 1}, &done));
  // What is written meanwhile, on another queue, is what the run sees.
  const Tensor& input = executable.inputs().begin()->second;
  Must(Must(Tensor::Wrap(Must(TestContext().WithNewQueue()), input.memory(), input.info()))
           .Upload(std::vector<float>(8, 5)));
  Open(gate);
  Must(done.Wait());
  EXPECT_EQ(Must(executable.outputs().begin()->second.Download()).Get(7), 5);
}

TEST(Executable, RunsAgainWithoutCompiling) {
  TestGraph g;
  const ValueId x = g.Relu(g.Normalized(g.Convolved(g.Input({1, 3, 6, 6}), 8, 3)));
  g.Output(g.Sum(x, g.Convolved(x, 8, 3)));
  const Executable executable = Checked(g);
  ASSERT_EQ(executable.steps().size(), 4);
  EXPECT_THAT(
      executable.steps()[1].case_line,
      testing::AllOf(testing::StartsWith("conv2d"), testing::HasSubstr("weights=8x3x3x3"),
                     testing::HasSubstr("weights_constant"), testing::HasSubstr("activation=relu"),
                     testing::HasSubstr("variant=")));
  EXPECT_EQ(executable.live_bytes(), 2 * 8 * 6 * 6 * 4);
  EXPECT_EQ(executable.activation_bytes(), executable.live_bytes());

  const CacheStatistics before = TestContext().cache_statistics();
  g.inputs["x0"] = g.RandomTensor(g.inputs["x0"].info());
  ExpectClose(Outputs(executable, g.inputs), Interpret(g.graph, g.inputs));
  EXPECT_EQ(TestContext().cache_statistics().memory_hits, before.memory_hits);
  Checked(g);
  EXPECT_EQ(TestContext().cache_statistics().compiled, before.compiled);
}

TEST(Executable, ChangesQuantizationWithoutAKernel) {
  TestGraph g;
  const ValueId bytes = g.Input(TensorInfo(DataType::kU8, {5}), 0, 255);
  g.Output(g.Apply(Dequantize(), Must(g.graph.WithQuantization(bytes, {{0.5f}, 3}))));
  EXPECT_EQ(Checked(g, /*optimize=*/true).steps().size(), 1);
  EXPECT_EQ(Checked(g, /*optimize=*/false).steps().size(), 1);
}

TEST(Executable, RunsEmptyGraphsAndTensors) {
  TestGraph g;
  const ValueId x = g.Input({0, 3});
  EXPECT_TRUE(Checked(g).steps().empty());
  g.Output(g.Sum(g.Relu(g.Apply(Permute(), x)), g.Relu(g.Constant({0}))));
  EXPECT_EQ(Checked(g).activation_bytes(), 0);
}

TEST(Executable, RefusesWhatIsPastTheDevicesMemory) {
  TestGraph g;
  const ValueId huge = g.Apply(Repeat{{1 << 24, 1 << 24}}, g.Constant({1, 1}));
  g.Output(g.Relu(huge));
  ExpectInvalid(Executable::Create(TestContext(), g.graph), "the device allocates at most");
  ExpectInvalid(Evaluate(g.graph, huge, DeviceEvaluator(TestContext())),
                "the device allocates at most");
}

}  // namespace
}  // namespace tessera::graph
