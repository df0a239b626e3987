// Kernels simulated on the host: honest f32 meets the tracked bounds, and each usual fault fails
// on one of the passes. Needs no device.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <set>
#include <string>
#include <vector>

#include "cl/ops/registry.h"
#include "conformance/check/bounds.h"
#include "conformance/check/compare.h"
#include "conformance/check/tests/testing.h"
#include "conformance/inputs/fills.h"
#include "core/ops/case_line.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera::conformance {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Floats = std::vector<float>;
// From a row of src, its part of an output.
using RowKernel = std::function<Floats(Floats)>;

HostTensors Drawn(const Problem& problem, const Fill& fill) {
  HostTensors inputs;
  Random random(1);
  DrawInputs(problem, fill, /*keep_constants=*/false, random, inputs);
  return inputs;
}

std::vector<std::string> FailedPasses(const std::string& line, const RowKernel& kernel,
                                      const std::string& slot = kOutput) {
  const Problem problem = ProblemOf(line);
  const Formula formula = FormulaOf(problem);
  std::vector<std::string> failed;
  for (const Fill& fill : FillsOf(problem, formula)) {
    const HostTensors inputs = Drawn(problem, fill);
    const HostTensor& src = inputs.at("src");
    std::vector<double> row(src.shape().back());
    std::vector<double> results;
    for (int64_t first = 0; first < src.elements(); first += std::ssize(row)) {
      src.GetRun(first, 1, row);
      for (const float result : kernel({row.begin(), row.end()})) results.push_back(result);
    }
    const HostTensor got(problem.tensor(slot).dtype, problem.tensor(slot).shape, results);
    if (!Compare(got, reference::Compute(problem, inputs, slot).value(), {}, problem, formula, slot)
             .ok())
      failed.push_back(fill.name);
  }
  return failed;
}

float Sum(const Floats& x) { return std::accumulate(x.begin(), x.end(), 0.0f); }
float Mean(const Floats& x) { return Sum(x) / static_cast<float>(x.size()); }

Floats Mapped(Floats x, const std::function<float(float)>& function) {
  std::ranges::transform(x, x.begin(), function);
  return x;
}

Floats Less(const Floats& x, float origin) {
  return Mapped(x, [=](float v) { return v - origin; });
}
Floats CentredFrom(const Floats& x, float origin) {
  return Less(Less(x, origin), Mean(Less(x, origin)));
}
// Measured from an estimate of the mean, as the bounds ask.
Floats Centred(const Floats& x) { return CentredFrom(x, x.front() + Mean(Less(x, x.front()))); }

// A double's range stands in for the kernels' scaling.
double MeanSquare(const Floats& x) {
  return std::accumulate(x.begin(), x.end(), 0.0,
                         [](double sum, double v) { return sum + v * v; }) /
         static_cast<double>(x.size());
}
double Variance(const Floats& x) { return MeanSquare(Centred(x)); }

Floats Over(const Floats& x, double divisor) {
  return Mapped(x, [=](float v) { return static_cast<float>(v / divisor); });
}
Floats Normalized(const Floats& x, double variance, float epsilon = 1e-5f) {
  return Over(Centred(x), std::sqrt(variance + epsilon));
}

Floats SoftmaxAbout(const Floats& x, float shift) {
  const Floats powers = Mapped(x, [&](float v) { return std::exp(v - shift); });
  return Mapped(powers, [sum = Sum(powers)](float v) { return v / sum; });
}

float Greatest(const Floats& x, float start = -std::numeric_limits<float>::infinity()) {
  return std::accumulate(x.begin(), x.end(), start,
                         [](float a, float b) { return std::isnan(a) || a > b ? a : b; });
}

TEST(TrackedBounds, ShowOneTermDroppedFromASum) {
  for (const std::string line : {"reduce src=4x100 axes=1", "reduce src=4x100000 axes=1",
                                 "reduce dtype=f16 src=4x20000 axes=1"}) {
    EXPECT_THAT(FailedPasses(line, [](const Floats& x) { return Floats{Sum(x)}; }), IsEmpty())
        << line;
    EXPECT_THAT(FailedPasses(line, [](const Floats& x) { return Floats{Sum(x) - x.back()}; }),
                Contains("small integers"))
        << line;
  }
}

TEST(TrackedBounds, ShowAMeanSummedInF16) {
  const RowKernel narrow = [](const Floats& x) {
    return Floats{static_cast<float>(RoundTo(DataType::kF16, Sum(x))) / 64};
  };
  EXPECT_THAT(FailedPasses("reduce dtype=f16 function=mean src=4x64 axes=1", narrow),
              Contains("large values"));
}

TEST(TrackedBounds, ShowPartialSumsWithF16sPrecisionInABf16Result) {
  const RowKernel coarse = [](const Floats& x) {
    double sum = 0;
    // Scaled, so that only the precision is f16's.
    for (const float term : x) sum = RoundTo(DataType::kF16, (sum + term) / 128) * 128;
    return Floats{static_cast<float>(sum)};
  };
  const std::string line = "reduce dtype=bf16 src=4x64 axes=1";
  EXPECT_THAT(FailedPasses(line, coarse), Contains("integers that cancel"));
  EXPECT_THAT(FailedPasses(line, [](const Floats& x) { return Floats{Sum(x)}; }), IsEmpty());
}

TEST(TrackedBounds, ShowAOnePassVarianceAndALostEpsilon) {
  const RowKernel one_pass = [](const Floats& x) {
    return Normalized(x, std::max(static_cast<float>(MeanSquare(x)) - Mean(x) * Mean(x), 0.0f));
  };
  for (const std::string line : {"layer_norm src=8x96", "layer_norm src=8x1000"}) {
    EXPECT_THAT(FailedPasses(line, [](const Floats& x) { return Normalized(x, Variance(x)); }),
                IsEmpty())
        << line;
    EXPECT_THAT(FailedPasses(line, one_pass), Contains("nearly constant values")) << line;
    EXPECT_THAT(FailedPasses(line, [](const Floats& x) { return Normalized(x, Variance(x), 0); }),
                Contains("values that epsilon outweighs"))
        << line;
  }
}

TEST(TrackedBounds, ShowANormThatMeasuresFromAnOutlier) {
  const RowKernel from_first = [](const Floats& x) {
    return Over(CentredFrom(x, x.front()), std::sqrt(Variance(x) + 1e-5f));
  };
  for (const std::string line : {"layer_norm src=8x96", "layer_norm src=8x4096"})
    EXPECT_THAT(FailedPasses(line, from_first), Contains("an outlier in the first place")) << line;
}

TEST(TrackedBounds, ShowSquaresThatLeaveTheRange) {
  const RowKernel plain = [](const Floats& x) {
    return Floats{std::sqrt(Sum(Mapped(x, [](float v) { return v * v; })))};
  };
  EXPECT_THAT(FailedPasses("reduce function=l2 src=8x96 axes=1", plain),
              ElementsAre("huge values", "tiny values"));
}

TEST(TrackedBounds, ShowALogProbabilityThatIsRoundedToZero) {
  const RowKernel plain = [](const Floats& x) {
    const Floats shifted = Less(x, Greatest(x));
    return Less(shifted, std::log(Sum(Mapped(shifted, [](float v) { return std::exp(v); }))));
  };
  EXPECT_THAT(FailedPasses("softmax src=8x100 log=1", plain),
              Contains("one value far above the rest"));
}

TEST(TrackedBounds, ShowASoftmaxThatKeepsItsMaximum) {
  const std::string line = "softmax src=8x100";
  EXPECT_THAT(FailedPasses(line, [](const Floats& x) { return SoftmaxAbout(x, Greatest(x)); }),
              IsEmpty());
  EXPECT_THAT(FailedPasses(line, [](const Floats& x) { return SoftmaxAbout(x, 0); }),
              testing::IsSupersetOf({"nearly constant values", "large values"}));
  EXPECT_THAT(FailedPasses(line, [](const Floats& x) { return SoftmaxAbout(x, Greatest(x, 0)); }),
              Contains("nearly constant values"));
}

TEST(TrackedBounds, JudgeEachOutputByItsOwnReference) {
  const std::string line = "layer_norm dtype=f16 src=8x96 with_statistics=1";
  const auto inverse = [](float correction) {
    return [=](const Floats& x) { return Over({1}, std::sqrt(Variance(x) * correction + 1e-5f)); };
  };
  EXPECT_THAT(FailedPasses(line, inverse(1), "inverse_deviation"), IsEmpty());
  EXPECT_THAT(FailedPasses(line, inverse(96.0f / 95), "inverse_deviation"),
              Contains("random data"));
}

TEST(TrackedInputs, ShowTheFaultsOfAMaximum) {
  const std::string line = "reduce function=max src=32x5000 axes=1";
  EXPECT_THAT(FailedPasses(line, [](const Floats& x) { return Floats{Greatest(x)}; }), IsEmpty());
  EXPECT_THAT(FailedPasses(line, [](const Floats& x) { return Floats{Greatest(x, 0)}; }),
              Contains("random data"));
  EXPECT_THAT(FailedPasses(
                  line, [](const Floats& x) { return Floats{Greatest({x.begin(), x.end() - 1})}; }),
              Contains("random data"));
  EXPECT_THAT(FailedPasses(line, [](const Floats& x) { return Floats{std::ranges::max(x)}; }),
              ElementsAre("special values"));
}

TEST(TrackedInputs, ShowACopyThatLosesTheSignOfZero) {
  const std::string line = "reshape src=4x64";
  EXPECT_THAT(FailedPasses(line, [](Floats x) { return x; }), IsEmpty());
  EXPECT_THAT(
      FailedPasses(line,
                   [](const Floats& x) { return Mapped(x, [](float v) { return v + 0.0f; }); }),
      ElementsAre("special values"));
}

TEST(TrackedInputs, KeepThePromiseOfUniqueIndices) {
  const Problem problem = ProblemOf("scatter_elements src=12x3 indices=12x3 updates=12x3 unique=1");
  for (const Fill& fill : FillsOf(problem, FormulaOf(problem))) {
    const HostTensor indices = Drawn(problem, fill).at("indices");
    std::set<int64_t> updated;
    for (int64_t i = 0; i < indices.elements(); ++i) {
      const auto index = static_cast<int64_t>(indices.Get(i));
      if (index < -12 || index >= 12) continue;
      EXPECT_TRUE(updated.insert((index + 12) % 12 * 3 + i % 3).second) << fill.name;
    }
    EXPECT_EQ(updated.size() < 36, fill.name == "indices out of range") << fill.name;
  }
}

TEST(TrackedInputs, KeepThePromiseOfUniqueTuplesOnAxesOfUnequalSize) {
  const Problem problem = ProblemOf("scatter_nd src=20x7 indices=140x2 updates=140 unique=1");
  for (const Fill& fill : FillsOf(problem, FormulaOf(problem))) {
    const HostTensor indices = Drawn(problem, fill).at("indices");
    std::set<double> updated;
    for (int64_t i = 0; i < indices.elements(); i += 2) {
      const double row = indices.Get(i);
      const double column = indices.Get(i + 1);
      if (row < -20 || row >= 20 || column < -7 || column >= 7) continue;
      EXPECT_TRUE(updated.insert(std::fmod(row + 20, 20) * 7 + std::fmod(column + 7, 7)).second)
          << fill.name;
    }
    EXPECT_EQ(updated.size() < 140, fill.name == "indices out of range") << fill.name;
  }
}

TEST(TrackedBounds, LetAQuantizedOutputDifferOnlyNearATie) {
  const Problem problem = ProblemOf("softmax dtype=u8 src=1 dst_scale=0.25 dst_zero_point=10");
  const auto passes = [&](double real, double got) {
    const reference::Expected expected = {.elements = {{.value = 12, .real = real, .error = 1e-3}}};
    return Compare(HostTensor(DataType::kU8, {1}, {&got, 1}), expected, {}, problem,
                   FormulaOf(problem))
        .ok();
  };
  EXPECT_TRUE(passes(0.6245, 13));
  EXPECT_FALSE(passes(0.6235, 13));
  EXPECT_FALSE(passes(0.6245, 11));
}

TEST(TrackedBounds, TakeAnExactTieToEven) {
  const std::string line = "reduce dtype=s8 src=64x3 axes=1 function=max dst_scale=2";
  const auto quantizing = [](float (*round)(float)) {
    return [=](const Floats& x) { return Floats{round(Greatest(x) / 2)}; };
  };
  EXPECT_THAT(FailedPasses(line, quantizing(std::nearbyint)), IsEmpty());
  EXPECT_THAT(FailedPasses(line, quantizing(std::round)), Contains("random data"));
}

}  // namespace
}  // namespace tessera::conformance
