#include "graph/compile/executable.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "cl/runtime/testing.h"
#include "conformance/check/graph_reference.h"
#include "conformance/check/model_check.h"
#include "core/ops/catalogue.h"
#include "gmock/gmock.h"
#include "graph/compile/device_evaluator.h"
#include "graph/ir/eval/evaluate.h"
#include "graph/tests/testing.h"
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

absl::StatusOr<HostTensors> UploadAndRun(const Executable& executable, const HostTensors& inputs) {
  for (const auto& [name, tensor] : executable.inputs()) Must(tensor.Upload(inputs.at(name)));
  return executable.RunAndDownload();
}

// The last layer hides the infinity, so only the layer that makes it can tell.
TEST(Executable, NamesTheLayerThatOverflowsF16) {
  for (const std::string layer : {"matmul", "conv2d", "binary"}) {
    TestGraph g;
    const ValueId x = g.Input(F32({1, 8, 8, 8}), 1, 2);
    const ValueId weights = g.Constant({8, 8}, 100, 200);
    const ValueId y =
        layer == "matmul" ? g.Product(x, weights)
        : layer == "conv2d"
            ? g.Apply(Conv2d(), {{"src", x}, {"weights", g.Constant({8, 1, 1, 8}, 100, 200)}})
            : g.Call(Binary::Function::kMultiply, x, weights);
    g.Output(g.Apply(ArgReduce(), g.Product(y, g.Constant({8, 8}, 1e-3, 2e-3))));
    const Executable executable = Must(Executable::Create(TestContext(), g.graph, {.f16 = true}));
    HostTensors large = g.inputs;
    large.at("x0").Set(300, -1000);
    const absl::Status status = UploadAndRun(executable, large).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << layer;
    EXPECT_THAT(std::string(status.message()), testing::StartsWith("node '" + layer + "'"));
    EXPECT_THAT(std::string(status.message()), testing::HasSubstr("overflows f16"));
    // An infinity that was given is no overflow.
    large.at("x0").Set(300, INFINITY);
    EXPECT_EQ(UploadAndRun(executable, large).status(), absl::OkStatus());
  }
}

TEST(Executable, RunsAnF16GraphAgainInF32IfItOverflows) {
  TestGraph g;
  const auto weights =
      std::make_shared<HostTensor>(g.RandomTensor({DataType::kF16, {8, 8}}, -200, 200));
  const ValueId sums = g.Product(g.Input({DataType::kF16, {2, 8}}, -900, 900),
                                 g.graph.AddConstant("weights", weights));
  g.Output(g.Apply(LayerNorm(), sums));
  g.Output(sums);
  const HostTensors expected = Must(conformance::ReferenceOutputs(g.graph, g.inputs));
  const Executable executable = Must(Executable::Create(TestContext(), g.graph));
  const HostTensors outputs = Must(UploadAndRun(executable, g.inputs));
  int infinities = 0;
  for (int64_t i = 0; i < 16; ++i) {
    EXPECT_NEAR(outputs.at("y0").Get(i), expected.at("y0").Get(i), 2e-3);
    EXPECT_EQ(std::isinf(outputs.at("y1").Get(i)), std::isinf(expected.at("y1").Get(i)));
    infinities += std::isinf(expected.at("y1").Get(i)) ? 1 : 0;
  }
  EXPECT_GT(infinities, 0);

  // An earlier run's error is left for its own wait.
  Must(executable.Run());
  Must(executable.RunAndDownload());
  EXPECT_TRUE(IsOverflow(TestContext().Finish()));
}

TEST(Executable, WinogradMeetsTheDirectSumsBoundOnAnyData) {
  const int64_t side =
      std::max(9, 1 + static_cast<int>(std::sqrt(8 * TestContext().info().compute_units)));
  for (int kind = 0; kind < 4; ++kind) {
    TestGraph g(kind);
    const ValueId x = g.Input({1, side, side, 128});
    const auto weights = std::make_shared<HostTensor>(g.RandomTensor(F32({128, 3, 3, 128})));
    for (int64_t i = 0; i < weights->elements(); ++i) {
      const bool centre = i / 128 % 9 == 4;
      const double scales[] = {1, centre ? 1.0 : 0, centre ? 1e-6 : 1,
                               std::pow(10, g.Between(-4, 0))};
      weights->Set(i, weights->Get(i) * scales[kind]);
    }
    g.Output(g.Apply(Conv2d{.pad = {1, 1, 1, 1}},
                     {{"src", x}, {"weights", g.graph.AddConstant("weights", weights)}}));
    // Winograd's accuracy guard is right on any weights, but slow on sparse ones, so the optimiser
    // marks those.
    const std::string optimized =
        Must(Executable::Create(TestContext(), g.graph)).steps().at(0).case_line;
    EXPECT_EQ(absl::StrContains(optimized, "winograd"), kind == 0) << optimized;
    const Executable executable =
        Must(Executable::Create(TestContext(), g.graph, {.optimize = false}));
    ASSERT_THAT(executable.steps().at(0).case_line, testing::HasSubstr("winograd"));
    for (const double outlier : {0.0, 1e3, 1e6, double{INFINITY}, std::nan("")}) {
      HostTensor image = g.inputs.at("x0");
      for (int64_t i = 0; outlier == 0 && i < image.elements() / 2; ++i) image.Set(i, 0);
      for (int i = 0; i < 4; ++i) image.Set(g.Between(0, image.elements() - 1), outlier);
      Must(executable.inputs().at("x0").Upload(image));
      const conformance::Result result = conformance::CheckSteps(executable.steps()).at(0);
      EXPECT_EQ(result.outcome, conformance::Outcome::kPassed)
          << kind << " " << outlier << ": " << result.message;
    }
  }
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
