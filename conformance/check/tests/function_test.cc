// The elementwise operators' references, refusals and bounds. Needs no device.

#include <cmath>
#include <limits>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cl/ops/registry.h"
#include "conformance/check/compare.h"
#include "conformance/check/tests/testing.h"
#include "conformance/inputs/elementwise_fills.h"
#include "core/ops/case_line.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera::conformance {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsNan;
using Values = std::vector<double>;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// The values are those of the inputs, in the order of their slots.
HostTensors InputsOf(const Problem& problem, const std::vector<Values>& values) {
  HostTensors inputs;
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string& slot = problem.op().signature().slots[i].name;
    inputs.try_emplace(slot, problem.tensor(slot).dtype, problem.tensor(slot).shape, values[i]);
  }
  return inputs;
}

Values Results(const std::string& line, const std::vector<Values>& values) {
  const Problem problem = ProblemOf(line);
  const HostTensor dst = reference::Run(problem, InputsOf(problem, values)).value().at(kOutput);
  Values results(dst.elements());
  dst.GetRun(0, 1, results);
  return results;
}

bool Passes(const Problem& problem, const HostTensors& inputs, const Values& got,
            bool subnormals = true) {
  const TensorInfo& dst = problem.tensor(kOutput);
  return Compare(HostTensor(dst.dtype, dst.shape, got), reference::Compute(problem, inputs).value(),
                 {}, problem, {.subnormals = subnormals})
      .ok();
}

bool Passes(const std::string& function, double x, double got, bool subnormals = true) {
  const Problem problem = ProblemOf("unary src=1 function=" + function);
  return Passes(problem, InputsOf(problem, {{x}}), {got}, subnormals);
}

HostTensors Extremes(const Problem& problem) {
  HostTensors inputs;
  Random random(1);
  DrawInputs(problem, ExtremeValues(problem, {}), /*keep_constants=*/false, random, inputs);
  return inputs;
}

TEST(FunctionReferences, BroadcastEitherOperand) {
  EXPECT_THAT(Results("binary function=subtract a=2x1 b=3", {{10, 20}, {1, 2, 3}}),
              ElementsAre(9, 8, 7, 19, 18, 17));
  EXPECT_THAT(Results("where a=2 b=scalar condition=2x1", {{1, 2}, {7}, {0, 1}}),
              ElementsAre(7, 7, 1, 2));
  EXPECT_THAT(Results("complex_multiply a=2x2 b=2", {{1, 2, 0, 1}, {3, 4}}),
              ElementsAre(-5, 10, -4, 3));
}

TEST(FunctionReferences, DefineEveryIntegerResult) {
  const auto of = [](const std::string& function, double third = 0) {
    return Results("binary dtype=s8 a=4 b=4 function=" + function,
                   {{-128, -7, 7, 100}, {-1, 2, third, 100}});
  };
  EXPECT_THAT(of("add"), ElementsAre(127, -5, 7, -56));
  EXPECT_THAT(of("add saturate=1"), ElementsAre(-128, -5, 7, 127));
  EXPECT_THAT(of("divide", 9), ElementsAre(-128, -3, 0, 1));
  EXPECT_THAT(of("divide saturate=1", 9), ElementsAre(127, -3, 0, 1));
  EXPECT_THAT(of("fmod", 7), ElementsAre(0, -1, 0, 0));
  EXPECT_THAT(of("modulo", 7), ElementsAre(0, 1, 0, 0));
  EXPECT_THAT(of("shift_left"), ElementsAre(0, -28, 7, 0));
  EXPECT_THAT(of("shift_right"), ElementsAre(-1, -2, 7, 0));
  EXPECT_THAT(Results("unary dtype=bool src=2 function=not", {{0, 1}}), ElementsAre(1, 0));
}

TEST(FunctionReferences, RefuseToDivideAnIntegerByZero) {
  for (const char* line : {"binary dtype=u8 a=2 b=2 function=fmod",
                           "expression dtype=s32 src0=2 src1=2 steps=abs(src1);divide(src0,t0)"}) {
    const Problem problem = ProblemOf(line);
    const auto status = [&](double divisor) {
      return reference::Run(problem, InputsOf(problem, {{1, 2}, {3, divisor}})).status();
    };
    EXPECT_THAT(std::string(status(0).message()), HasSubstr("divided by zero")) << line;
    EXPECT_EQ(status(1), absl::OkStatus()) << line;
  }
}

TEST(FunctionReferences, RoundAndSaturateAsDocumented) {
  EXPECT_THAT(Results("unary src=3 function=round", {{0.5, 1.5, -2.5}}), ElementsAre(0, 2, -2));
  EXPECT_THAT(Results("binary a=2 b=2 function=max", {{kNan, 1}, {1, kNan}}),
              ElementsAre(IsNan(), IsNan()));
  EXPECT_THAT(Results("unary src=2 function=soft_relu", {{0, 1000}}),
              ElementsAre(DoubleNear(0.69314718, 1e-7), 1000));
  EXPECT_THAT(Results("cast src=4 dst_dtype=u8", {{2.9, -3, 1e9, kNan}}),
              ElementsAre(2, 0, 255, 0));
  EXPECT_THAT(Results("cast src=2 dtype=s32 dst_dtype=u8", {{-1, 300}}), ElementsAre(255, 44));
  EXPECT_THAT(Results("quantize src=5 dtype=u8 dst_scale=2 dst_zero_point=128",
                      {{1, 3, 1000, -1000, kNan}}),
              ElementsAre(128, 130, 255, 0, 128));
  EXPECT_THAT(Results("dequantize src=2x2 axis=0 src_scale=0.5,4 src_zero_point=1", {{3, 5, 0, 2}}),
              ElementsAre(1, 2, -4, 4));
}

TEST(FunctionReferences, JoinStepsWithTheirOwnRounding) {
  EXPECT_THAT(Results("expression src0=2x1 src1=2 steps=subtract(src0,src1);relu(t0);add(t1,t0)",
                      {{5, 1}, {2, 3}}),
              ElementsAre(6, 4, -1, -2));
  EXPECT_THAT(Results("expression src0=2 steps=cast(src0):f16;subtract(src0,t0)", {{2049, 2051}}),
              ElementsAre(1, -1));
  EXPECT_THAT(
      Results("expression src0=3 steps=quantize(src0,2,100):s8;add(t0,t0);dequantize(t1,0.5,-56)",
              {{1, 3, 99}}),
      ElementsAre(0, 2, 27));
}

TEST(FunctionErrors, NameTheCause) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"binary a=2x3 b=4", "4"},
           {"binary a=3 b=3 b_dtype=f16", "f16"},
           {"binary a=3 b=3 dtype=u8 a_scale=0.5",
            "a has a scale or a zero point; set quantized=1"},
           {"binary a=3 b=3 function=xor", "xor does not apply to f32"},
           {"binary a=3 b=3 dtype=s64 saturate=1", "up to 32 bits"},
           {"unary src=3 dtype=u8 function=exp", "without quantized=1"},
           {"unary src=3 quantized=1", "quantized=1"},
           {"unary src=3 function=exp alpha=2", "alpha=2 does not apply to exp"},
           {"unary src=3 function=clamp alpha=2 beta=1", "alpha <= beta"},
           {"unary src=4x4 src_storage=image2d", "must be a buffer"},
           {"compare a=3 b=3 dtype=bool function=less", "less does not apply to bool"},
           {"where a=3 b=3 condition=3 dtype=s8 b_scale=2", "a's scale"},
           {"complex_multiply a=4x3 b=4x3", "last axis must be 2"},
           {"cast src=3 dtype=u8 src_scale=2", "use quantize or dequantize"},
           {"quantize src=3 dst_scale=1e-30", "2^-64"},
           {"quantize src=2x3 dst_scale=1,2", "2 scales"},
           {"expression src0=3", "steps is missing"},
           {"expression src0=3 steps=relu(exp(src0))", "without spaces or nesting"},
           {"expression src0=3 steps=relu)src0(", "FUNCTION(OPERAND,...)"},
           {"expression src0=3 steps=relu(src0);", "t1, '': a step must be"},
           {"expression src0=3 steps=rellu(src0)", "relu"},
           {"expression src0=3 steps=add(src0)", "needs 2 operands"},
           {"expression src0=3 steps=add(src0,t0)", "'t0' is no input or earlier result"},
           {"expression src0=3 steps=relu(src0)*/", "'*/' cannot follow"},
           {"expression src0=3 steps=exp(src0,2)", "alpha=2 does not apply to exp"},
           {"expression src0=3 steps=cast(src0)", "needs a type"},
           {"expression src0=3 steps=quantize(src0,0,0):u8", "scale"},
           {"expression src0=3 steps=cast(src0):u8;add(t0,src0)", "b is f32, but must be u8"},
           {"expression src0=3 steps=less(src0,src0)", "dst is f32, but must be bool"},
           {"expression src0=3 steps=exp(src0);relu(src0)", "no step reads t0"},
           {"expression src0=3 src1=3 steps=relu(src0)", "no step reads src1"},
           {"expression src0=3 src1=4 steps=add(src0,src1)", "src1"},
           {"expression src0=3 dtype=u8 src0_scale=2 steps=abs(src0)", "dequantize step"},
           {"expression src0=3 steps=" + std::string(32, ';'), "33 steps; the limit is 32"},
           {"dequantize src=3 src_scale=1,2,3", "axis"}}) {
    const absl::Status status = ParseCase(line, RegisteredOperators()).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << line;
    EXPECT_THAT(std::string(status.message()), HasSubstr(cause)) << line;
  }
}

TEST(FunctionBounds, AllowTheUlpsOfOpenClAndNoMore) {
  EXPECT_TRUE(Passes("sqrt", 9, 3 + 3 * 0x1p-22));
  EXPECT_FALSE(Passes("sqrt", 9, 3 + 4 * 0x1p-22));
  EXPECT_FALSE(Passes("square", 3, 9 + 0x1p-20));
}

TEST(FunctionBounds, TellSpecialValuesApart) {
  EXPECT_TRUE(Passes("sqrt", -1, kNan));
  EXPECT_FALSE(Passes("sqrt", -1, 0));
  EXPECT_FALSE(Passes("sqrt", 1, kNan));
  EXPECT_FALSE(Passes("negate", 0, 0.0));
  EXPECT_FALSE(Passes("exp", 1000, std::numeric_limits<float>::max()));
  EXPECT_FALSE(Passes("square", 0x1p-70, 0));
  EXPECT_TRUE(Passes("square", 0x1p-70, 0, /*subnormals=*/false));
}

TEST(FunctionBounds, FollowAnErrorThroughAnExpression) {
  const auto passes = [](const std::string& words, double x, double got) {
    const Problem problem = ProblemOf("expression src0=1 " + words);
    return Passes(problem, InputsOf(problem, {{x}}), {got});
  };
  // Exact steps allow nothing, not even the greater accuracy of a fused multiply-add.
  const std::string exact = "steps=square(src0);subtract(t0,src0)";
  EXPECT_TRUE(passes(exact, 1 + 0x1p-13, 0x1p-13));
  EXPECT_FALSE(passes(exact, 1 + 0x1p-13, 0x1p-13 + 0x1p-26));
  const std::string magnified = "steps=sqrt(src0);linear(t0,1024,-3072)";
  EXPECT_TRUE(passes(magnified, 9, 3 * 0x1p-12));
  EXPECT_FALSE(passes(magnified, 9, 4 * 0x1p-12));
  // Only next to a jump may an integer take its neighbour's value.
  const std::string whole = "dst_dtype=s32 steps=sqrt(src0);cast(t0):s32;square(t1)";
  EXPECT_TRUE(passes(whole, 9, 9));
  EXPECT_TRUE(passes(whole, 9, 4));
  EXPECT_FALSE(passes(whole, 9, 16));
  EXPECT_FALSE(passes(whole, 10, 4));
  EXPECT_FALSE(passes("steps=sqrt(src0);relu(t0)", -1, 0));
}

TEST(FunctionBounds, RefuseQuantizingByAReciprocal) {
  const Problem problem = ProblemOf("quantize src=4096 dst_scale=0.029");
  const HostTensors inputs = Extremes(problem);
  Values divided;
  Values multiplied;
  for (int64_t i = 0; i < 4096; ++i) {
    const auto x = static_cast<float>(inputs.at("src").Get(i));
    divided.push_back(x / 0.029f);
    multiplied.push_back(x * (1 / 0.029f));
  }
  EXPECT_TRUE(Passes(problem, inputs, divided));
  EXPECT_FALSE(Passes(problem, inputs, multiplied));
}

TEST(FunctionInputs, HoldEveryHalfAndEveryPairOfBytes) {
  const HostTensor halves = Extremes(ProblemOf("unary dtype=f16 src=65536")).at("src");
  const HostTensors bytes = Extremes(ProblemOf("binary dtype=s8 a=65536 b=65536"));
  std::set<std::pair<std::byte, std::byte>> patterns;
  std::set<std::pair<double, double>> pairs;
  for (int64_t i = 0; i < 65536; ++i) {
    patterns.emplace(halves.bytes()[2 * i], halves.bytes()[2 * i + 1]);
    pairs.emplace(bytes.at("a").Get(i), bytes.at("b").Get(i));
  }
  EXPECT_EQ(patterns.size(), 65536);
  EXPECT_EQ(pairs.size(), 65536);
}

}  // namespace
}  // namespace tessera::conformance
