// Promises that the harness cannot see, as it compares numbers and allows for rounding.

#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "cl/ops/detection/detection.h"
#include "cl/ops/indexing/indexing.h"
#include "cl/ops/movement/movement.h"
#include "cl/ops/normalization/normalization.h"
#include "cl/ops/pooling/pooling.h"
#include "cl/plan/plan.h"
#include "cl/runtime/testing.h"
#include "cl/tuner/tuner.h"

namespace tessera {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

template <typename T>
Tensor Holding(const std::vector<T>& values, const Dims& shape) {
  return Must(Tensor::Copy(TestContext(), values, shape));
}

TEST(Movement, KeepsThePayloadOfASignallingNan) {
  const Tensor bits = Holding<uint16_t>({0x7c01, 0xfd55, 0x8000, 0x0001}, {2, 2});
  const Tensor moved = Holding<uint16_t>({0, 0, 0, 0}, {2, 2});
  const TensorInfo halves(DataType::kF16, {2, 2});
  Must(RunOnce(TestContext(), Permute(),
               {{"src", Must(bits.View(halves))}, {"dst", Must(moved.View(halves))}}));
  std::vector<uint16_t> result(4);
  Must(moved.Download(result));
  EXPECT_THAT(result, ElementsAre(0x7c01, 0x8000, 0xfd55, 0x0001));
}

TEST(Gather, KeepsAll64BitsAndTakesNoIndexModulo32Bits) {
  constexpr int64_t kOdd = 0x7123456789abcdef;
  const Tensor dst = Holding<int64_t>({7, 7, 7, 7}, {4});
  Must(RunOnce(TestContext(), Gather{.out_of_range = OutOfRange::kSkip},
               {{"src", Holding<int64_t>({5, kOdd}, {2})},
                {"indices", Holding<int64_t>({-1, int64_t{1} << 32, INT64_MIN, -2}, {4})},
                {"dst", dst}}));
  std::vector<int64_t> result(4);
  Must(dst.Download(result));
  EXPECT_THAT(result, ElementsAre(kOdd, 0, 0, 5));
}

TEST(Scatter, ManyUpdatesOfOneElementAllCount) {
  const auto sum = [](DataType type, int64_t count, double term) {
    const auto holding = [](DataType dtype, int64_t size, double value) {
      return Must(Tensor::Copy(TestContext(), HostTensor(dtype, {size}, std::vector(size, value))));
    };
    const Tensor dst = holding(type, 2, 0);
    Must(RunOnce(TestContext(), ScatterElements{.update = Update::kAdd},
                 {{"src", dst},
                  {"indices", holding(DataType::kS32, count, 1)},
                  {"updates", holding(type, count, term)},
                  {"dst", dst}}));
    return Must(dst.Download()).Get(1);
  };
  EXPECT_EQ(sum(DataType::kF16, 10000, 1), 10000);
  EXPECT_EQ(sum(DataType::kF32, 1000000, 0.1), 100000);
}

TEST(Scatter, AtomicSumsAreExactOverTheWholeRange) {
  if (!TestContext().info().HasExtension("cl_khr_int64_base_atomics")) GTEST_SKIP();
  constexpr float kMost = std::numeric_limits<float>::max();
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  // The first element, its three updates, and their sum.
  const std::vector<std::array<float, 5>> sums = {
      {kMost, kMost, -kMost, -kMost / 2, kMost / 2},
      {0x1p100f, -0x1p-120f, 0x1p60f, -0x1p100f, 0x1p60f},
      {-0x1p127f, -0x1.8p-126f, 0x1p127f, 0, -0x1.8p-126f},
      {1, 0x1p-24f, 0x1p-100f, 0, 1 + 0x1p-23f},
      {-1, -0x1p-24f, 0x1p-100f, 0, -1},
      {kMost, kMost, 0, 0, kInfinity},
      {kMost, kMost, -kInfinity, 0, -kInfinity}};
  std::vector<float> first;
  std::vector<float> updates;
  std::vector<float> expected;
  for (const auto& sum : sums) {
    first.push_back(sum[0]);
    updates.insert(updates.end(), sum.begin() + 1, sum.end() - 1);
    expected.push_back(sum[4]);
  }
  const int64_t rows = std::ssize(sums);
  const Tensor dst = Holding(first, {rows, 1});
  Must(RunOnce(TestContext(), ScatterElements{.axis = 1, .update = Update::kAdd},
               {{"src", dst},
                {"indices", Holding(std::vector<int32_t>(updates.size()), {rows, 3})},
                {"updates", Holding(updates, {rows, 3})},
                {"dst", dst}},
               {.variant = Must(ParseVariant("plain:atomic=1"))}));
  EXPECT_EQ(ValuesOf(dst), expected);
}

TEST(Pool, TheAverageOfOnesIsOne) {
  const Tensor mean = Holding<float>({0}, {1, 1, 1, 1});
  for (const int64_t side : {11, 41, 47}) {
    const Tensor ones = Holding(std::vector<float>(side * side, 1), {1, side, side, 1});
    for (const Dims& kernel : {Dims(), Dims{side}}) {
      Must(RunOnce(TestContext(), Pool{.function = Pool::Function::kAverage, .kernel = kernel},
                   {{"src", ones}, {"dst", mean}}));
      EXPECT_EQ(Must(mean.Download()).Get(0), 1) << side;
    }
  }
}

TEST(CropAndResize, TheWholeBoxReachesTheImagesCorners) {
  const Tensor dst = Holding(std::vector<float>(49), {1, 7, 7, 1});
  Must(RunOnce(TestContext(), CropAndResize{.size = {7, 7}, .outside = -1},
               {{"src", Holding<float>({1, 2, 3, 4, 5, 6}, {1, 2, 3, 1})},
                {"rois", Holding<float>({0, 0, 1, 1}, {1, 4})},
                {"images", Holding<int64_t>({0}, {1})},
                {"dst", dst}}));
  const std::vector<float> pixels = ValuesOf(dst);
  EXPECT_THAT((std::vector{pixels[0], pixels[6], pixels[42], pixels[48]}), ElementsAre(1, 3, 4, 6));
}

TEST(Tuner, AcceptsVariantsThatSumInAnotherOrder) {
  const Problem problem = Must(Problem::Create(LayerNorm(), {{"src", F32({3, 1000})}}));
  const TuneResult result =
      Must(Tune(TestContext(), problem, ImplementationOf(LayerNorm()), {.effort = Effort::kQuick}));
  EXPECT_GT(result.tried, 2);
  EXPECT_THAT(result.failures, IsEmpty());
  EXPECT_THAT(result.mismatches, IsEmpty());
}

}  // namespace
}  // namespace tessera
