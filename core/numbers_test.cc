#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "core/data_type.h"
#include "core/float16.h"
#include "core/host_tensor.h"
#include "core/math.h"
#include "core/quantization.h"
#include "core/text.h"
#include "core/version.h"
#include "gtest/gtest.h"

namespace tessera {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Format {
  float (*widen)(uint16_t);
  uint16_t (*round)(double);
  int fraction_bits;
  int bias;
  int infinity;

  // From the format's definition. Infinity's pattern gives the next power of two.
  double Magnitude(int bits) const {
    const int exponent = bits >> fraction_bits;
    const double fraction = std::ldexp(bits % (1 << fraction_bits), -fraction_bits);
    return exponent == 0 ? std::ldexp(fraction, 1 - bias)
                         : std::ldexp(1 + fraction, exponent - bias);
  }
};

using Float16Test = testing::TestWithParam<Format>;

TEST_P(Float16Test, EveryFinitePatternWidensAndRoundsBack) {
  const Format& format = GetParam();
  for (int bits = 0; bits < format.infinity; ++bits) {
    ASSERT_EQ(format.widen(bits), format.Magnitude(bits));
    ASSERT_EQ(format.widen(bits | 0x8000), -format.Magnitude(bits));
    ASSERT_EQ(format.round(format.widen(bits)), bits);
    ASSERT_EQ(format.round(format.widen(bits | 0x8000)), bits | 0x8000);
  }
}

// The neighbours of a tie also catch rounding twice, through f32.
TEST_P(Float16Test, EveryTieGoesToEven) {
  const Format& format = GetParam();
  for (int bits = 0; bits < format.infinity; ++bits) {
    const double tie = (format.Magnitude(bits) + format.Magnitude(bits + 1)) / 2;
    ASSERT_EQ(format.round(tie), bits + bits % 2);
    ASSERT_EQ(format.round(std::nextafter(tie, 0)), bits);
    ASSERT_EQ(format.round(std::nextafter(tie, kInfinity)), bits + 1);
  }
}

TEST_P(Float16Test, InfinityAndNanSurvive) {
  const Format& format = GetParam();
  EXPECT_EQ(format.widen(format.infinity), kInfinity);
  EXPECT_EQ(format.round(-kInfinity), format.infinity | 0x8000);
  EXPECT_EQ(format.round(1e300), format.infinity);
  EXPECT_EQ(format.round(std::numeric_limits<double>::denorm_min()), 0);
  for (int bits = format.infinity + 1; bits < 0x8000; ++bits) {
    ASSERT_TRUE(std::isnan(format.widen(bits | 0x8000)));
    ASSERT_TRUE(std::isnan(format.widen(format.round(format.widen(bits)))));
  }
}

INSTANTIATE_TEST_SUITE_P(Formats, Float16Test,
                         testing::Values(Format{HalfToFloat, RoundToHalf, 10, 15, 0x7c00},
                                         Format{BFloat16ToFloat, RoundToBFloat16, 7, 127, 0x7f80}),
                         [](const auto& info) { return info.index == 0 ? "f16" : "bf16"; });

TEST(DataTypeTest, NamesRoundTripAndGiveTheSize) {
  for (int i = 1; i <= static_cast<int>(DataType::kF32); ++i) {
    const auto type = static_cast<DataType>(i);
    const std::string name(NameOf(type));
    EXPECT_EQ(*ParseDataType(name), type);
    EXPECT_TRUE(name.ends_with(std::to_string(8 * SizeOf(type)))) << name;
    EXPECT_EQ(IsSigned(type), name[0] != 'u');
    EXPECT_EQ(IsInteger(type), name[0] == 'u' || name[0] == 's');
  }
  EXPECT_FALSE(IsInteger(DataType::kBool));
  EXPECT_EQ(MinOf(DataType::kS16), -32768);
  EXPECT_EQ(MaxOf(DataType::kU32), 4294967295);
}

double Stored(DataType dtype, double value) {
  return HostTensor(dtype, {}, std::vector{value}).Get(0);
}

TEST(HostTensorTest, SetRoundsAndSaturates) {
  EXPECT_EQ(Stored(DataType::kS8, 2.5), 2);
  EXPECT_EQ(Stored(DataType::kS8, -3.5), -4);
  EXPECT_EQ(Stored(DataType::kS8, 127.6), 127);
  EXPECT_EQ(Stored(DataType::kU8, -1), 0);
  EXPECT_EQ(Stored(DataType::kS32, -kInfinity), -0x1p31);
  EXPECT_EQ(Stored(DataType::kS32, std::nan("")), 0);
  EXPECT_EQ(Stored(DataType::kS64, 1e30), 0x1p63);
  EXPECT_EQ(Stored(DataType::kBool, -0.25), 1);
  EXPECT_EQ(Stored(DataType::kF16, 2049), 2048);
  EXPECT_EQ(Stored(DataType::kBF16, 259), 260);
}

TEST(HostTensorTest, GetRunStepsThroughEveryType) {
  for (int i = 1; i <= static_cast<int>(DataType::kF32); ++i) {
    const HostTensor tensor(static_cast<DataType>(i), {2, 3},
                            std::vector<double>{1, 2, 3, 4, 5, 6});
    std::vector<double> run(3);
    tensor.GetRun(1, 2, run);
    EXPECT_EQ(run, (std::vector<double>{2, 4, 6}));
    EXPECT_EQ(std::ssize(tensor.bytes()), 6 * SizeOf(tensor.dtype()));
  }
}

TEST(FixedPointTest, NormalisesTheMultiplier) {
  const auto parts = [](double factor) {
    const FixedPointFactor fixed = ToFixedPoint(factor);
    return std::vector{fixed.multiplier, fixed.shift};
  };
  EXPECT_EQ(parts(0.75), (std::vector{3 << 29, 0}));
  EXPECT_EQ(parts(4), (std::vector{1 << 30, 3}));
  EXPECT_EQ(parts(1 - 0x1p-40), (std::vector{1 << 30, 1}));
  EXPECT_EQ(parts(0x1p-32), (std::vector{1 << 30, -31}));
  EXPECT_EQ(parts(0x1p-33), (std::vector{0, 0}));
}

TEST(MathTest, ProductSaturatesButZeroStillWins) {
  EXPECT_EQ(SaturatingProduct(Dims{1 << 30, 1 << 30, 1 << 30}), INT64_MAX);
  EXPECT_EQ(SaturatingProduct(Dims{1 << 30, 1 << 30, 1 << 30, 0}), 0);
  EXPECT_EQ(SaturatingAdd(INT64_MAX, 1), INT64_MAX);
}

TEST(TextTest, FloatsParseBackExactly) {
  std::mt19937 random(1);
  for (int i = 0; i < 20000; ++i) {
    const auto value = std::bit_cast<float>(static_cast<uint32_t>(random()));
    if (std::isnan(value)) continue;
    ASSERT_EQ(*ParseFloat(FormatFloat(value)), value);
  }
  EXPECT_EQ(FormatFloat(0.1F), "0.1");
}

TEST(TextTest, QuoteEscapesAndShortens) {
  EXPECT_EQ(Quote("a\x1b\n"), "'a\\x1b\\n'");
  EXPECT_EQ(Quote(std::string(1000, 'z')), "'" + std::string(64, 'z') + "...'");
}

TEST(TextTest, UnknownNameSuggestsOnlyWhatIsNear) {
  const std::vector<std::string> known = {"src", "weights"};
  EXPECT_EQ(UnknownName("slot", "Wieghts", known).message(),
            "unknown slot 'Wieghts'; did you mean 'weights'?");
  EXPECT_EQ(UnknownName("slot", "input", known).message(),
            "unknown slot 'input'; expected one of src, weights");
}

TEST(Version, IsThatOfTheBuild) { EXPECT_STREQ(std::getenv("BUILD_VERSION"), kVersion); }

}  // namespace
}  // namespace tessera
