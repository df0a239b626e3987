// Holds the fixed-point rule to gemmlowp, whose arithmetic TensorFlow Lite's models were made for.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>

#include "core/ops/case_line.h"
#include "core/ops/output_stage.h"
#include "gemmlowp/fixedpoint/fixedpoint.h"
#include "gtest/gtest.h"
#include "reference/reference.h"
#include "reference/testing.h"

namespace tessera::reference {
namespace {

int32_t GemmlowpRequantize(int32_t sum, double factor, int32_t zero_point) {
  const auto [multiplier, shift] = ToFixedPoint(factor);
  for (int i = 0; i < shift; ++i) sum = gemmlowp::SaturatingRoundingMultiplyByPOT<1>(sum);
  const int64_t scaled = gemmlowp::RoundingDivideByPOT(
      gemmlowp::SaturatingRoundingDoublingHighMul(sum, multiplier), std::max(-shift, 0));
  return static_cast<int32_t>(std::clamp<int64_t>(scaled + zero_point, INT16_MIN, INT16_MAX));
}

TEST(RequantizationTest, FixedPointRuleMatchesGemmlowp) {
  std::mt19937 random(1);
  Values sums = {INT32_MIN, INT32_MIN + 1, INT32_MAX, 0};
  for (int bit = 0; bit < 29; ++bit) {
    // With a factor that is a power of two, these are ties and their neighbours.
    for (const int odd : {-3, -1, 1, 3}) {
      for (const int near : {-1, 0, 1}) sums.push_back(std::ldexp(odd, bit) + near);
    }
    for (int i = 0; i < 8; ++i) sums.push_back(static_cast<int32_t>(random()) >> bit);
  }
  TensorInfo src(DataType::kS32, {std::ssize(sums)});
  TensorInfo dst(DataType::kS16, src.shape);
  const HostTensors inputs = {{"src", HostTensor(src.dtype, src.shape, sums)}};
  const OutputStage op = {{.rule = Requantization::Rule::kFixedPoint}};
  std::uniform_real_distribution<float> fraction(1, 2);
  for (int exponent = -35; exponent < 30; ++exponent) {
    for (int trial = 0; trial < 4; ++trial) {
      src.quantization.scales = {std::ldexp(trial == 0 ? 1 : fraction(random), exponent)};
      dst.quantization = {{trial == 0 ? 1 : fraction(random)}, 5 * trial};
      const double factor = double{src.quantization.scales[0]} / dst.quantization.scales[0];
      const Problem problem = Problem::Create(op, {{"src", src}, {"dst", dst}}).value();
      const Expected expected = Compute(problem, inputs).value();
      for (size_t i = 0; i < sums.size(); ++i) {
        ASSERT_EQ(expected.elements[i].value,
                  GemmlowpRequantize(static_cast<int32_t>(sums[i]), factor, 5 * trial))
            << sums[i] << " in " << FormatProblem(problem);
      }
    }
  }
}

}  // namespace
}  // namespace tessera::reference
