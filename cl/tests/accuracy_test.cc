// Results on a device whose right values are known without the reference: of long sums, and of
// extreme values.

#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "cl/plan/plan_case.h"
#include "cl/runtime/testing.h"

namespace tessera {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::IsNan;
using Values = std::vector<double>;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Each input's values are repeated to fill it.
absl::StatusOr<Values> Result(const std::string& line,
                              const std::map<std::string, Values>& inputs) {
  const Plan plan = Must(PlanCase(TestContext(), line));
  Tensors tensors;
  for (const auto& [slot, info] : plan.problem().tensors()) {
    tensors.emplace(slot, Must(Tensor::Allocate(TestContext(), info)));
    if (!inputs.contains(slot)) continue;
    const Values& values = inputs.at(slot);
    HostTensor host(info.dtype, info.shape);
    for (int64_t i = 0, end = host.elements(); i < end; ++i) host.Set(i, values[i % values.size()]);
    Must(tensors.at(slot).Upload(host));
  }
  Must(Must(plan.Bind(tensors)).Run());
  TESSERA_ASSIGN_OR_RETURN(const HostTensor dst, tensors.at("dst").Download());
  Values values(dst.elements());
  dst.GetRun(0, 1, values);
  return values;
}

auto Near(double value, double share = 1e-6) { return DoubleNear(value, std::abs(value) * share); }

TEST(LongSums, KeepTheirAccuracy) {
  const std::map<std::string, Values> tenths = {{"a", {0.1}}, {"b", {0.1}}};
  EXPECT_THAT(Must(Result("matmul a=1000000 b=1000000", tenths)), ElementsAre(Near(10000, 2e-5)));
  // These tiles are split along k, into more slices than are added without compensation.
  EXPECT_THAT(
      Must(Result("matmul a=3000000 b=3000000 variant=local:m0=2,n0=2,m=8,n=8,k=16", tenths)),
      ElementsAre(Near(30000, 1e-4)));
  EXPECT_THAT(Must(Result("conv2d src=1x5x5x40000 weights=1x5x5x40000 variant=direct",
                          {{"src", {0.1}}, {"weights", {0.1}}})),
              ElementsAre(Near(10000, 2e-5)));
}

TEST(LongSums, OfOnesPass2To24) {
  EXPECT_THAT(Must(Result("matmul a=20000000 b=20000000", {{"a", {1}}, {"b", {1}}})),
              ElementsAre(2e7));
}

TEST(QuantizedSums, NeverWrap) {
  const std::string to_u8 = " dtype=u8 dst_dtype=u8 dst_scale=2e7";
  EXPECT_THAT(
      Must(Result("quantized_gemm a=1x40000 b=40000x1" + to_u8, {{"a", {255}}, {"b", {255}}})),
      ElementsAre(130));
  EXPECT_THAT(Must(Result("conv2d src=1x2x2x10000 weights=1x2x2x10000 bias=1 src_zero_point=255 "
                          "dst_zero_point=250 rule=fixed_point variant=direct" +
                              to_u8,
                          {{"src", {0}}, {"weights", {255}}, {"bias", {-2e9}}})),
              ElementsAre(250 - 230));
  EXPECT_THAT(Must(Result("quantized_gemm a=1x40000 b=40000x1 a_zero_point=255 b_zero_point=255 "
                          "variant=matrix_portable:m=16,n=16,k=128,warps_m=1,warps_n=1" +
                              to_u8,
                          {{"a", {0}}, {"b", {0}}})),
              ElementsAre(130));
  EXPECT_THAT(Must(Result("quantized_gemm a=1x4 b=4x2 bias=2 dst_dtype=s8",
                          {{"a", {9}}, {"b", {1, -1}}, {"bias", {INT32_MAX, INT32_MIN}}})),
              ElementsAre(127, -128));
}

TEST(Reduce, HoldsResultsThatOutgrowTheirTerms) {
  EXPECT_THAT(Must(Result("reduce dtype=u8 src=3", {{"src", {200, 100, 50}}})), ElementsAre(350));
  EXPECT_THAT(Must(Result("reduce dtype=s64 function=mean src=3x6 axes=1",
                          {{"src",
                            {1.7e18, 1.7e18, 1.7e18, 1.7e18, 1.7e18, 1.7e18,  //
                             -9e18, -9e18, 9e18, 9e18, -11, 0,                //
                             -0x1p32, 0x1p32, 0x1p32, -0x1p32, 12, -1}}})),
              ElementsAre(1.7e18, -1, 1));
}

TEST(Norms, KeepTinyAndHugeValues) {
  EXPECT_THAT(
      Must(Result("l2_norm src=3x2 epsilon=0", {{"src", {3e-30, 4e-30, 3e37, 4e37, 0, 0}}})),
      ElementsAre(Near(0.6), Near(0.8), Near(0.6), Near(0.8), 0, 0));
  EXPECT_THAT(Must(Result("softmax src=3 log=1", {{"src", {0, -18, -18}}})),
              ElementsAre(Near(-2 * std::exp(-18), 1e-5), Near(-18), Near(-18)));
}

TEST(LayerNorm, TakesAnOutlierInTheFirstPlace) {
  Values row(4096);
  for (size_t i = 0; i < row.size(); ++i) row[i] = static_cast<float>(std::sin(i));
  row[0] = 1e4;
  double mean = 0;
  double variance = 0;
  for (const double x : row) mean += x / 4096;
  for (const double x : row) variance += (x - mean) * (x - mean) / 4096;
  const Values got = Must(Result("layer_norm src=4096", {{"src", row}}));
  for (size_t i = 0; i < row.size(); ++i)
    ASSERT_THAT(got[i], Near((row[i] - mean) / std::sqrt(variance + 1e-5), 2e-6)) << i;
}

TEST(Binary, KnowsTheParityOfAPowerAndRefusesToDivideByZero) {
  EXPECT_THAT(Must(Result("binary function=power a=2 b=2 b_dtype=s64",
                          {{"a", {-1}}, {"b", {0x1p24 + 1, 2}}})),
              ElementsAre(-1, 1));
  const std::string line = "binary function=divide dtype=s32 a=3 b=3";
  ExpectInvalid(Result(line, {{"a", {6}}, {"b", {1, 2, 0}}}), "divided by zero");
  EXPECT_THAT(Must(Result(line, {{"a", {6}}, {"b", {1, 2, 3}}})), ElementsAre(6, 3, 2));
}

TEST(RoiAlign, SamplesEveryPixelOfALargeBin) {
  const std::string line = "roi_align src=1x1024x1x1 rois=3x4 images=3";
  const Values boxes = {0, 0, 1, 1024, -1e9, -1e9, 1e9, 1e9, 0, 0, kNan, 1};
  EXPECT_THAT(Must(Result(line, {{"src", {1, 0, 0, 0}}, {"rois", boxes}, {"images", {0}}})),
              ElementsAre(0.25, DoubleNear(0, 1e-9), IsNan()));
  ExpectInvalid(Result(line, {{"src", {0}}, {"rois", boxes}, {"images", {0, 0, 1}}}), "image is 1");
}

TEST(BoxTransform, KeepsANan) {
  EXPECT_THAT(Must(Result("box_transform deltas=1x4 boxes=1x4 image_size=9",
                          {{"deltas", {0, 0, kNan, 0}}, {"boxes", {1, 2, 3, 4}}})),
              ElementsAre(IsNan(), 2, IsNan(), 4));
}

}  // namespace
}  // namespace tessera
