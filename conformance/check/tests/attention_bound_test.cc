// FlashAttention simulated on the host: it may round its weights to the nearest 16-bit number, but
// may neither truncate them nor add them up in f16. Needs no device.

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "conformance/check/bounds.h"
#include "conformance/check/compare.h"
#include "conformance/check/tests/testing.h"
#include "conformance/inputs/fills.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera::conformance {
namespace {

enum class Softmax { kHonest, kTotalOfRoundedWeights, kTruncatedWeights, kTotalInF16 };

float AsOperand(DataType type, float weight, Softmax softmax) {
  const double nearest = RoundTo(type, weight);
  const bool too_high = softmax == Softmax::kTruncatedWeights && nearest > weight;
  return static_cast<float>(too_high ? nearest - 2 * HalfStep(type, nearest, weight) : nearest);
}

// Of one head, a key at a time.
HostTensor Attend(const HostTensors& inputs, Softmax softmax) {
  const HostTensor& query = inputs.at("query");
  const int64_t depth = query.shape()[3];
  HostTensor dst(query.dtype(), query.shape());
  for (int64_t row = 0; row < query.elements(); row += depth) {
    float greatest = -INFINITY;
    float total = 0;
    std::vector<float> sums(depth);
    for (int64_t key = 0; key < inputs.at("key").elements(); key += depth) {
      float score = 0;
      for (int64_t i = 0; i < depth; ++i)
        score += static_cast<float>(query.Get(row + i) * inputs.at("key").Get(key + i));
      score /= std::sqrt(static_cast<float>(depth));
      const float decay = std::exp(std::min(greatest - score, 0.0f));
      greatest = std::max(greatest, score);
      const float weight = std::exp(score - greatest);
      const float operand = AsOperand(dst.dtype(), weight, softmax);
      total = total * decay + (softmax == Softmax::kTotalOfRoundedWeights ? operand : weight);
      if (softmax == Softmax::kTotalInF16)
        total = static_cast<float>(RoundTo(DataType::kF16, total));
      for (int64_t i = 0; i < depth; ++i)
        sums[i] = sums[i] * decay + operand * static_cast<float>(inputs.at("value").Get(key + i));
    }
    for (int64_t i = 0; i < depth; ++i) dst.Set(row + i, sums[i] / total);
  }
  return dst;
}

std::vector<std::string> PassesThatShow(const std::string& dtype, Softmax softmax) {
  const Problem problem =
      ProblemOf("attention query=1x1x24x16 key=1x1x9x16 value=1x1x9x16 dtype=" + dtype);
  const Formula formula = FormulaOf(problem);
  std::vector<std::string> failed;
  Random random(1);
  for (const Fill& fill : FillsOf(problem, formula)) {
    if (fill.extreme) continue;
    HostTensors inputs;
    DrawInputs(problem, fill, /*keep_constants=*/false, random, inputs);
    const reference::Expected expected = reference::Compute(problem, inputs).value();
    if (!Compare(Attend(inputs, softmax), expected, {}, problem, formula, kOutput).ok())
      failed.push_back(fill.name);
  }
  return failed;
}

TEST(AttentionBound, AllowsRoundedWeightsAndNothingWorse) {
  for (const char* dtype : {"f16", "bf16"}) {
    SCOPED_TRACE(dtype);
    for (const Softmax right : {Softmax::kHonest, Softmax::kTotalOfRoundedWeights})
      EXPECT_THAT(PassesThatShow(dtype, right), testing::IsEmpty());
    for (const Softmax wrong : {Softmax::kTruncatedWeights, Softmax::kTotalInF16})
      EXPECT_THAT(PassesThatShow(dtype, wrong), testing::Contains("one key far ahead"));
  }
}

}  // namespace
}  // namespace tessera::conformance
