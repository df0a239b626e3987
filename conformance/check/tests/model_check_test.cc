// Plants a wrong kernel, or a wrong rewrite, in a small graph, and expects the check to name it.

#include "conformance/check/model_check.h"

#include <cmath>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "cl/ops/registry.h"
#include "cl/runtime/testing.h"
#include "conformance/inputs/random.h"
#include "core/ops/elementwise.h"
#include "core/ops/matrix.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera::conformance {
namespace {

using graph::Executable;
using graph::Graph;
using graph::ValueId;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

HostTensor RandomMatrix(int64_t rows, int64_t columns, int exponent = 0) {
  HostTensor matrix(DataType::kF32, {rows, columns});
  Random random(rows);
  FillRandom(matrix, random, exponent);
  return matrix;
}

// Three products in a row, of which the middle one is scaled.
Graph Chain(float middle_alpha = 1) {
  Graph net;
  ValueId x = Must(net.AddInput("x", F32({4, 8})));
  const ValueId w = net.AddConstant("w", std::make_shared<HostTensor>(RandomMatrix(8, 8)));
  for (const std::string name : {"first", "middle", "last"}) {
    x = Must(
            net.Add(name, Gemm{.alpha = name == "middle" ? middle_alpha : 1}, {{"a", x}, {"b", w}}))
            .at("dst");
  }
  Must(net.AddOutput("y", x));
  return net;
}

Executable Loaded(const Graph& net, const HostTensor& x) {
  Executable executable = Must(Executable::Create(TestContext(), net));
  Must(executable.inputs().at("x").Upload(x));
  return executable;
}

// Makes the step launch another operator's kernel than the one it claims.
void Plant(const Operator& op, const Tensors& tensors, Executable::Step& step) {
  const Problem problem = Must(Problem::Create(op, InfosOf(tensors)));
  step.binding =
      Must(Must(Plan::Create(TestContext(), problem, Must(FindImplementation(op)))).Bind(tensors));
}

std::vector<std::string> NotPassed(const std::vector<Result>& results) {
  EXPECT_FALSE(results.empty());
  std::vector<std::string> names;
  for (const Result& result : results) {
    if (result.outcome != Outcome::kPassed) names.push_back(result.name);
  }
  return names;
}

graph::Program ProgramOf(const Graph& net) {
  return {.whole = {.import = [net](const auto&...) { return net; }}};
}

std::vector<Result> OutputsAgainst(const Graph& net, const Executable& executable,
                                   const HostTensor& x) {
  Must(executable.Run());
  return Must(CheckOutputs(ProgramOf(net), {{"x", x}},
                           {{"y", Must(executable.outputs().at("y").Download())}}));
}

TEST(ModelCheckTest, ASoundGraphPasses) {
  const HostTensor x = RandomMatrix(4, 8);
  const Executable executable = Loaded(Chain(), x);
  const std::vector<Result> steps = CheckSteps(executable.steps());
  EXPECT_EQ(steps.size(), 3);
  EXPECT_THAT(NotPassed(steps), IsEmpty());
  EXPECT_THAT(NotPassed(OutputsAgainst(Chain(), executable, x)), IsEmpty());
}

TEST(ModelCheckTest, NamesOnlyTheWrongKernel) {
  const Executable executable = Loaded(Chain(), RandomMatrix(4, 8));
  std::vector<Executable::Step> steps = executable.steps();
  Tensors tensors = steps[1].tensors;
  tensors.emplace("b", Must(steps[1].TensorOf("b")));
  Plant(Gemm{.alpha = 1.0001f}, tensors, steps[1]);
  const std::vector<Result> results = CheckSteps(steps);
  EXPECT_THAT(NotPassed(results), ElementsAre("step 2 'middle'"));
  EXPECT_THAT(results[1].message, HasSubstr("elements are wrong"));
  EXPECT_FALSE(results[1].heat_map.cells.empty());
}

TEST(ModelCheckTest, OnlyTheOutputsShowAWrongRewrite) {
  const HostTensor x = RandomMatrix(4, 8);
  const Executable executable = Loaded(Chain(/*middle_alpha=*/1.001f), x);
  EXPECT_THAT(NotPassed(CheckSteps(executable.steps())), IsEmpty());
  const std::vector<Result> outputs = OutputsAgainst(Chain(), executable, x);
  EXPECT_THAT(NotPassed(outputs), ElementsAre("output 'y'"));
  EXPECT_NEAR(outputs[0].relative_error.value_or(0), 1e-3, 1e-5);
}

TEST(ModelCheckTest, PlainIntegersMustBeExact) {
  const auto number = [](double value) { return HostTensor(DataType::kS32, {1}, {&value, 1}); };
  Graph net;
  const ValueId x = Must(net.AddInput("x", number(0).info()));
  Must(net.AddOutput(
      "y", Must(net.Add("negate", Unary{.function = Unary::Function::kNegate}, {{"src", x}}))
               .at("dst")));
  const HostTensors inputs = {{"x", number(1e6)}};
  EXPECT_THAT(NotPassed(Must(CheckOutputs(ProgramOf(net), inputs, {{"y", number(-1e6)}}))),
              IsEmpty());
  EXPECT_THAT(NotPassed(Must(CheckOutputs(ProgramOf(net), inputs, {{"y", number(1 - 1e6)}}))),
              ElementsAre("output 'y'"));
}

TEST(ModelCheckTest, UnderflowAndSpecialValuesAreNoFaults) {
  HostTensor x = RandomMatrix(4, 8);
  x.Set(0, std::nan(""));
  x.Set(8, kInfinity);
  for (int i = 16; i < 24; ++i) x.Set(i, x.Get(i) * 1e-42);
  const Executable executable = Loaded(Chain(), x);
  EXPECT_THAT(NotPassed(CheckSteps(executable.steps())), IsEmpty());
  EXPECT_THAT(NotPassed(OutputsAgainst(Chain(), executable, x)), IsEmpty());
}

TEST(ModelCheckTest, ASampledStepMayHoldInfinitiesButMustWriteEveryElement) {
  const Unary negate = {.function = Unary::Function::kNegate};
  HostTensor x = RandomMatrix(2048, 1024);
  x.Set(123456, kInfinity);
  Graph net;
  const ValueId input = Must(net.AddInput("x", x.info()));
  Must(net.AddOutput("y", Must(net.Add("negate", negate, {{"src", input}})).at("dst")));
  const Executable executable = Loaded(net, x);
  std::vector<Executable::Step> steps = executable.steps();
  EXPECT_THAT(NotPassed(CheckSteps(steps)), IsEmpty());

  // The run above left the right values in the row that is now left out.
  Tensors fewer_rows;
  for (const auto& [slot, tensor] : steps[0].tensors)
    fewer_rows.emplace(slot, SliceOf(tensor, 0, 0, 2047));
  Plant(negate, fewer_rows, steps[0]);
  EXPECT_THAT(CheckSteps(steps)[0].message, HasSubstr("dst: 1024 of "));
}

}  // namespace
}  // namespace tessera::conformance
