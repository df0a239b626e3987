#include <cmath>
#include <string>
#include <vector>

#include "bench/operation_count.h"
#include "bench/roofline.h"
#include "bench/unfused.h"
#include "core/ops/case_line.h"
#include "core/ops/known_operators.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

Problem ProblemOf(const std::string& line) { return ParseCase(line).value().problem; }

std::vector<std::string> PartsOf(const std::string& line) {
  const std::vector<Problem> parts = UnfusedParts(ProblemOf(line)).value();
  std::vector<std::string> lines;
  lines.reserve(parts.size());
  for (const Problem& part : parts) lines.push_back(FormatProblem(part));
  return lines;
}

TEST(Unfused, AttentionIsTwoProductsThatShareKeyHeads) {
  EXPECT_THAT(PartsOf("attention dtype=f16 query=2x4x3x8 key=2x2x5x8 value=2x2x5x6 mask=5"),
              ElementsAre("matmul dtype=f16 a=2x2x6x8 b=2x2x5x8 transpose_b=1",
                          "binary dtype=f16 a=2x4x3x5 b=5", "softmax dtype=f16 src=2x2x6x5",
                          "matmul dtype=f16 a=2x2x6x5 b=2x2x5x6"));
}

TEST(Unfused, AnEpilogueFollowsItsLayer) {
  EXPECT_THAT(PartsOf("gemm a=2x3 b=3x4 c=4 beta=2 activation=leaky_relu activation_alpha=0.5"),
              ElementsAre("gemm dtype=f32 a=2x3 b=3x4", "binary dtype=f32 a=2x4 b=4",
                          "unary dtype=f32 src=2x4 function=leaky_relu alpha=0.5"));
  EXPECT_THAT(PartsOf("conv2d src=1x2x2x3 weights=4x1x1x3 bias=4 residual=1x2x2x4"),
              ElementsAre("conv2d dtype=f32 src=1x2x2x3 weights=4x1x1x3 bias=4",
                          "binary dtype=f32 a=1x2x2x4 b=1x2x2x4"));
  EXPECT_THAT(PartsOf("gemm a=2x3 b=3x4 bias=4"), IsEmpty());
}

TEST(Unfused, AnExpressionIsItsSteps) {
  EXPECT_THAT(
      PartsOf("expression dtype=u8 src0=2x3 src1=3 src1_dtype=f16 steps=dequantize(src0,0.5,3);"
              "less(t0,src1);where(t1,t0,src1);quantize(t2,2,1):u8"),
      ElementsAre(testing::StartsWith("dequantize dtype=u8 src=2x3 src_scale=0.5"),
                  "compare dtype=f16 a=2x3 b=3 function=less",
                  "where dtype=f16 a=2x3 b=3 condition=2x3",
                  testing::HasSubstr("dst_scale=2 dst_zero_point=1")));
}

TEST(Roofline, IsTheSlowerOfACopyAndTheArithmetic) {
  int probes = 0;
  // A launch takes 2 us. A microsecond moves 1,000 bytes, or does a million operations.
  Roofline roofline([&](const Problem& problem) -> absl::StatusOr<double> {
    ++probes;
    const double operations = OperationCount(problem);
    return operations > 0 ? operations / 1e6 : 2 + ByteCount(problem) / 1e3;
  });
  const auto us = [&](const std::string& line) {
    return roofline.Microseconds(ProblemOf(line)).value();
  };
  EXPECT_NEAR(us("softmax src=100x1000"), 802, 1e-6);
  EXPECT_NEAR(us("unary src=99000"), 794, 1e-6);
  EXPECT_EQ(probes, 2);
  EXPECT_NEAR(us("gather src=1000000x100 indices=1000"), 810, 1e-6);
  EXPECT_NEAR(us("gemm a=1x1000 b=1000x1000"), 4010, 1e-6);
  EXPECT_NEAR(us("gemm a=10000x10000 b=10000x10000"), 2e6, 1);
}

}  // namespace
}  // namespace tessera
