// Shows on the host that the bounds admit honest arithmetic and nothing worse.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/check/bounds.h"
#include "conformance/check/compare.h"
#include "conformance/check/output_sampling.h"
#include "conformance/check/tests/simulated_gemm.h"
#include "conformance/inputs/fills.h"
#include "conformance/inputs/formula.h"
#include "core/ops/case_line.h"
#include "core/ops/matrix.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "reference/reference.h"

namespace tessera::conformance {
namespace {

using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

constexpr Numerics kPlain;
constexpr Numerics kMatrixUnit = {.matrix_unit = true};
constexpr SimulatedHardware kHopper = {.group = 16, .extra_bits = 2};
constexpr SimulatedHardware kAmpere = {.group = 8, .extra_bits = 1};

enum class Data { kExact, kRandom };

// A gemm with its inputs and its reference.
struct Drawn {
  Drawn(const std::string& words, Data data, uint64_t seed = 1)
      : problem(ParseCase("gemm transpose_b=1 " + words, std::vector<Operator>{Gemm()})->problem),
        formula(FormulaOf(problem)),
        fill(data == Data::kExact ? ExactFill(problem, formula).value()
                                  : RandomFill(problem, formula)) {
    Redraw(seed);
  }

  void Redraw(uint64_t seed) {
    Random random(seed);
    DrawInputs(problem, fill, /*keep_constants=*/false, random, inputs);
    expected = *reference::Compute(problem, inputs);
  }

  Comparison Judge(const HostTensor& got, const Numerics& claimed = kPlain) const {
    return Compare(
        got, expected, {},
        fill.exact_sums ? SumBound() : SumBound::Of(formula.terms, got.dtype(), claimed));
  }

  Comparison Judge(const SimulatedHardware& hardware, const Numerics& claimed) const {
    return Judge(SimulateGemm(inputs.at("a"), inputs.at("b"), hardware), claimed);
  }

  // The output whose elements are `compute` of each expected one.
  template <typename Compute>
  HostTensor Output(Compute compute) const {
    HostTensor got(problem.tensor(kOutput).dtype, problem.tensor(kOutput).shape);
    for (int64_t i = 0; i < got.elements(); ++i) got.Set(i, compute(expected.elements[i]));
    return got;
  }

  HostTensor Right() const {
    return Output([](const reference::Element& element) { return element.value; });
  }

  Problem problem;
  Formula formula;
  Fill fill;
  HostTensors inputs;
  reference::Expected expected;
};

class AtDepth : public testing::TestWithParam<int> {
 protected:
  static Drawn Draw(const std::string& type, Data data) {
    return Drawn(absl::StrCat("dtype=", type, " a=4x", GetParam(), " b=32x", GetParam()), data);
  }
};

TEST_P(AtDepth, F32SumsPassAndUseAFairShareOfTheRmsBound) {
  const Comparison comparison = Draw("f32", Data::kRandom).Judge(SimulatedHardware(), kPlain);
  EXPECT_EQ(comparison.mismatch, "");
  EXPECT_GT(comparison.rms_share, 0.1);
}

TEST(LongSums, FailInOneChain) {
  Drawn drawn("a=1x1000000 b=2x1000000", Data::kRandom);
  drawn.fill = FillsOf(drawn.problem, drawn.formula).at(1);
  ASSERT_TRUE(drawn.fill.one_sign);
  drawn.Redraw(1);
  EXPECT_GT(drawn.Judge(SimulatedHardware{.chain = 1000000}, kPlain).element_share, 10);
  EXPECT_LT(drawn.Judge(SimulatedHardware(), kPlain).element_share, 1);
}

TEST_P(AtDepth, MatrixUnitsPass) {
  for (const Data data : {Data::kExact, Data::kRandom}) {
    for (const char* type : {"f16", "bf16"}) {
      const Drawn drawn = Draw(type, data);
      EXPECT_EQ(drawn.Judge(kHopper, kMatrixUnit).mismatch, "") << type;
      EXPECT_EQ(drawn.Judge(kAmpere, kMatrixUnit).mismatch, "") << type;
    }
  }
}

// A 16-bit output hides most of a matrix unit's error, so this gives it an f32 one.
TEST_P(AtDepth, MatrixUnitSumsAreWithinTheirBoundBeforeRounding) {
  const Drawn drawn = Draw("f32", Data::kRandom);
  const HostTensor got = SimulateGemm(drawn.inputs.at("a"), drawn.inputs.at("b"), kAmpere);
  const Comparison comparison =
      Compare(got, drawn.expected, {}, SumBound::Of(GetParam(), DataType::kF16, kMatrixUnit));
  EXPECT_EQ(comparison.mismatch, "");
  EXPECT_GT(comparison.rms_share, 0.1);
}

TEST_P(AtDepth, Tf32InputsPassOnlyWhenClaimed) {
  const Drawn drawn = Draw("f32 precision=tf32", Data::kRandom);
  EXPECT_FALSE(drawn.Judge(SimulatedHardware{.tf32_operands = true}, kPlain).ok());
  EXPECT_EQ(drawn.Judge(SimulatedHardware{.tf32_operands = true}, {Precision::kTf32}).mismatch, "");
  const SimulatedHardware unit = {.tf32_operands = true, .group = 4, .extra_bits = 1};
  EXPECT_EQ(drawn.Judge(unit, {Precision::kTf32, true}).mismatch, "");
}

TEST_P(AtDepth, F16AccumulationPassesOnlyWhenClaimed) {
  const Drawn drawn = Draw("f16 precision=f16_accumulate", Data::kRandom);
  EXPECT_FALSE(drawn.Judge(SimulatedHardware{.f16_sums = true}, kPlain).ok());
  EXPECT_FALSE(drawn.Judge(SimulatedHardware{.f16_sums = true}, kMatrixUnit).ok());
  EXPECT_EQ(drawn.Judge(SimulatedHardware{.f16_sums = true}, {Precision::kF16Accumulate}).mismatch,
            "");
  const Drawn exact = Draw("f16 precision=f16_accumulate", Data::kExact);
  EXPECT_EQ(exact.Judge(SimulatedHardware{.f16_sums = true}, {Precision::kF16Accumulate}).mismatch,
            "");
}

TEST_P(AtDepth, OneDroppedTermFailsOnRandomData) {
  const SimulatedHardware dropping = {.dropped_term = GetParam() - 1};
  EXPECT_FALSE(Draw("f32", Data::kRandom).Judge(dropping, kPlain).ok());
  for (const char* type : {"f16", "bf16"}) {
    EXPECT_FALSE(Draw(type, Data::kRandom).Judge(dropping, kMatrixUnit).ok()) << type;
  }
}

TEST_P(AtDepth, OneDroppedTermFailsOnSmallIntegersAtAnyPrecision) {
  for (const char* type :
       {"f32", "f16", "bf16", "f32 precision=tf32", "f16 precision=f16_accumulate"}) {
    const Drawn drawn = Draw(type, Data::kExact);
    EXPECT_FALSE(drawn.Judge(SimulatedHardware{.dropped_term = GetParam() / 3}, kPlain).ok())
        << type;
  }
}

TEST_P(AtDepth, EveryTermCountsSomewhereAndResultsStayRepresentable) {
  const Drawn drawn = Draw("bf16", Data::kExact);
  std::vector<double> column(32);
  for (int term = 0; term < GetParam(); ++term) {
    drawn.inputs.at("b").GetRun(term, GetParam(), column);
    ASSERT_NE(column, std::vector<double>(32)) << term;
  }
  const HostTensor right = drawn.Right();
  int rounded = 0;
  for (int i = 0; i < 128; ++i) rounded += right.Get(i) != drawn.expected.elements[i].value;
  EXPECT_LE(rounded, 2);
}

INSTANTIATE_TEST_SUITE_P(K, AtDepth, testing::Values(64, 4096, 65536),
                         testing::PrintToStringParamName());

TEST(Bounds, RaiseNoFalseAlarmOnOneElement) {
  for (const int k : {1, 2, 3, 200}) {
    Drawn drawn(absl::StrCat("dtype=f32 a=1x", k, " b=1x", k), Data::kRandom);
    for (uint64_t seed = 0; seed < 3000; ++seed) {
      drawn.Redraw(seed);
      ASSERT_EQ(drawn.Judge(SimulatedHardware(), kPlain).mismatch, "") << k;
      ASSERT_EQ(drawn.Judge(SimulatedHardware{.tf32_operands = true}, {Precision::kTf32}).mismatch,
                "")
          << k;
    }
  }
}

TEST(Bounds, RefuseOneWrongElementAmongMany) {
  const Drawn drawn("dtype=f32 a=100x64 b=100x64", Data::kRandom);
  for (const double error : {1e-3, std::nan(""), std::numeric_limits<double>::infinity()}) {
    HostTensor got = drawn.Right();
    got.Set(1234, got.Get(1234) + error);
    EXPECT_THAT(drawn.Judge(got).mismatch,
                HasSubstr("1 of 10000 elements are wrong, from [12,34] to [12,34]; [12,34] is"));
  }
}

TEST(Bounds, RefuseBf16ResultsThatAreNotRoundedToNearestEven) {
  const auto rounded_by = [](uint32_t carry) {
    return [=](const reference::Element& element) {
      const auto bits = std::bit_cast<uint32_t>(static_cast<float>(element.value));
      return std::bit_cast<float>((bits + carry) & 0xffff0000);
    };
  };
  const Drawn random("dtype=bf16 a=8x64 b=8x64", Data::kRandom);
  EXPECT_FALSE(random.Judge(random.Output(rounded_by(0))).ok()) << "truncated";
  const Drawn exact("dtype=bf16 a=200x128 b=200x128", Data::kExact);
  EXPECT_FALSE(exact.Judge(exact.Output(rounded_by(0x8000))).ok()) << "ties away from zero";
}

TEST(Bounds, AdmitGeluInF32ButNotItsTanhApproximation) {
  const Drawn drawn("dtype=f32 a=40x64 b=40x64 activation=gelu", Data::kExact);
  const auto by_erf = [](const reference::Element& element) {
    const auto x = static_cast<float>(element.before_activation);
    return 0.5f * x * (1 + std::erf(x * 0.70710678f));
  };
  const auto by_tanh = [](const reference::Element& element) {
    const double x = element.before_activation;
    return 0.5 * x * (1 + std::tanh(0.7978845608 * (x + 0.044715 * x * x * x)));
  };
  EXPECT_EQ(drawn.Judge(drawn.Output(by_erf)).mismatch, "");
  EXPECT_FALSE(drawn.Judge(drawn.Output(by_tanh)).ok());
}

TEST(Bounds, KnowHowSteepEachActivationIs) {
  for (int kind = 0; kind <= static_cast<int>(Activation::Kind::kGelu); ++kind) {
    const Activation activation = {static_cast<Activation::Kind>(kind), -2, 3};
    double steepest = 0;
    for (int step = -8000; step < 8000; ++step) {
      const double rise = reference::Activate(activation, (step + 1) / 1000.0) -
                          reference::Activate(activation, step / 1000.0);
      steepest = std::max(steepest, std::abs(rise) * 1000);
    }
    EXPECT_LE(steepest, SlopeOf(activation) + 1e-9) << kind;
    EXPECT_GT(steepest, SlopeOf(activation) - 0.01) << kind;
  }
}

TEST(Sampling, IncludesBordersTileEdgesAndEveryTile) {
  Random random(1);
  const int64_t tiles[] = {128};
  ASSERT_TRUE(NeedsSampling({8001, 8002}, 8192));
  const std::vector<int64_t> indices = SampleIndices({8001, 8002}, 1, 8192, 1, tiles, random);
  EXPECT_LT(indices.size(), 20000);
  std::set<int64_t> rows;
  std::set<int64_t> columns;
  std::set<int64_t> tiles_met;
  for (const int64_t index : indices) {
    rows.insert(index / 8002);
    columns.insert(index % 8002);
    tiles_met.insert(index / 8002 / 128 * 63 + index % 8002 / 128);
  }
  EXPECT_THAT(rows, IsSupersetOf({0, 127, 128, 7935, 7936, 8000}));
  EXPECT_THAT(columns, IsSupersetOf({0, 127, 128, 7935, 7936, 8001}));
  EXPECT_EQ(tiles_met.size(), 63 * 63);
}

TEST(Sampling, IncludesTileEdgesThatCutAcrossImages) {
  Random random(1);
  const int64_t tiles[] = {128};
  const std::vector<int64_t> indices = SampleIndices({32, 57, 57, 64}, 1, 4608, 1, tiles, random);
  for (const int64_t pixel : {0, 56, 127, 128, 56 * 57, 103935, 103936, 32 * 57 * 57 - 1}) {
    EXPECT_TRUE(std::ranges::binary_search(indices, pixel * 64 + 63)) << pixel;
  }
}

TEST(FillRandom, GivesBothSignsAndTheStatedMagnitudes) {
  for (const DataType type : {DataType::kF32, DataType::kF16, DataType::kBF16}) {
    HostTensor tensor(type, {1001});
    Random random(1);
    FillRandom(tensor, random, /*exponent=*/3);
    int negative = 0;
    for (int i = 0; i < 1001; ++i) {
      ASSERT_GE(std::abs(tensor.Get(i)), 2);
      ASSERT_LT(std::abs(tensor.Get(i)), 8);
      negative += tensor.Get(i) < 0;
    }
    EXPECT_NEAR(negative, 500, 80);
  }
}

}  // namespace
}  // namespace tessera::conformance
