#include "core/tensor_info.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "gtest/gtest.h"

namespace tessera {
namespace {

TensorInfo Dense(Dims shape) { return {DataType::kF32, std::move(shape)}; }

TensorInfo Strided(Dims shape, Dims strides, int64_t offset = 0) {
  TensorInfo info = Dense(std::move(shape));
  info.strides = std::move(strides);
  info.offset = offset;
  return info;
}

// Of every element, in row-major order.
Dims Addresses(const TensorInfo& info) {
  Dims addresses = {info.offset};
  for (int axis = 0; axis < info.rank(); ++axis) {
    for (const int64_t outer : std::exchange(addresses, {})) {
      for (int i = 0; i < info.dim(axis); ++i) addresses.push_back(outer + i * info.stride(axis));
    }
  }
  return addresses;
}

testing::AssertionResult Refused(const absl::Status& status, absl::string_view cause) {
  if (absl::IsInvalidArgument(status) && absl::StrContains(status.message(), cause)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << status.ToString();
}

TEST(TensorInfoTest, ScalarsAndEmptyTensorsAreValid) {
  EXPECT_TRUE(Dense({}).Validate().ok());
  EXPECT_EQ(Dense({}).span_bytes(), 4);
  const TensorInfo empty = Strided({3, 0}, {0, 0}, 7);
  EXPECT_TRUE(empty.Validate().ok());
  EXPECT_EQ(empty.span(), 0);
  EXPECT_FALSE(empty.overlaps_itself());
  EXPECT_EQ(empty.Reshape({0, 5})->shape, (Dims{0, 5}));
}

TEST(TensorInfoTest, AccessorsAgreeWithEnumeratedAddresses) {
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    TensorInfo info = Strided({}, {}, random() % 3);
    for (int axis = random() % 4; axis > 0; --axis) {
      info.shape.push_back(1 + random() % 3);
      info.strides.push_back(random() % 7);
    }
    const Dims addresses = Addresses(info);
    Dims consecutive(addresses.size());
    std::iota(consecutive.begin(), consecutive.end(), info.offset);
    ASSERT_EQ(info.elements(), std::ssize(addresses));
    ASSERT_EQ(info.span(), addresses.back() + 1);
    ASSERT_EQ(info.dense(), addresses == consecutive);
    const bool repeats = std::set(addresses.begin(), addresses.end()).size() < addresses.size();
    ASSERT_TRUE(info.overlaps_itself() || !repeats);
  }
}

TEST(TensorInfoTest, ViewsOfDenseMemoryNeverOverlapAndReshapeKeepsAddresses) {
  std::mt19937 random(2);
  int strided_reshapes = 0;
  for (int i = 0; i < 1000; ++i) {
    std::vector<int> axes = {0, 1, 2};
    if (random() % 2 == 0) std::shuffle(axes.begin(), axes.end(), random);
    const TensorInfo view =
        *Dense({4, 6, 4}).Slice(random() % 3, random() % 3, 4, 1 + random() % 2)->Permute(axes);
    ASSERT_FALSE(view.overlaps_itself());
    Dims shape = {view.elements()};
    for (int split = 0; split < 3; ++split) {
      const int64_t factor = std::gcd<int64_t>(shape.back(), 1 + random() % 6);
      shape.back() /= factor;
      shape.insert(shape.end() - 1, factor);
    }
    const absl::StatusOr<TensorInfo> reshaped = view.Reshape(shape);
    if (!reshaped.ok()) continue;
    ASSERT_EQ(Addresses(*reshaped), Addresses(view));
    strided_reshapes += view.dense() ? 0 : 1;
  }
  EXPECT_GT(strided_reshapes, 100);
}

TEST(TensorInfoTest, ViewsGiveTheExpectedStrides) {
  const TensorInfo info = Dense({2, 3, 8});
  EXPECT_EQ(*info.Slice(-1, 1, 8, 3), Strided({2, 3, 3}, {24, 8, 3}, 1));
  EXPECT_EQ(*info.Slice(1, 2, 3, INT64_MAX), Strided({2, 1, 8}, {24, 8, 1}, 16));
  EXPECT_EQ(info.Slice(0, 2, 2)->elements(), 0);
  EXPECT_EQ(*info.Permute({2, 0, 1}), Strided({8, 2, 3}, {1, 24, 8}));
  EXPECT_EQ(*info.Slice(2, 0, 4)->Reshape({6, 2, 2}), Strided({6, 2, 2}, {8, 2, 1}));
  EXPECT_EQ(*Dense({3, 1}).BroadcastTo({2, 3, 4}), Strided({2, 3, 4}, {0, 1, 0}));
  EXPECT_EQ(*Strided({2, 3, 4}, {0, 0, 1}).Reshape({6, 4}), Strided({6, 4}, {0, 1}));
}

TEST(TensorInfoTest, ViewsWorkAboveTheRankLimit) {
  const TensorInfo deep = *Dense({512}).Reshape(Dims(9, 2));
  EXPECT_EQ(deep.Permute({8, 7, 6, 5, 4, 3, 2, 1, 0})->Slice(8, 1, 2)->offset, 256);
  EXPECT_TRUE(deep.BroadcastTo(Dims(10, 2))->overlaps_itself());
  EXPECT_TRUE(Refused(deep.Validate(), "rank 9 is above the limit of 8"));
}

TEST(TensorInfoTest, RefusesBadViews) {
  const TensorInfo info = Dense({2, 3});
  EXPECT_TRUE(Refused(info.Slice(2, 0, 1).status(), "no axis 2"));
  EXPECT_TRUE(Refused(info.Slice(1, 0, 4).status(), "end <= 3"));
  EXPECT_TRUE(Refused(info.Slice(1, 0, 3, 0).status(), "positive step"));
  EXPECT_TRUE(Refused(info.Permute({1, 1}).status(), "each axis"));
  EXPECT_TRUE(Refused(info.Reshape({5}).status(), "6 elements"));
  EXPECT_TRUE(Refused(info.Reshape({-2, -3}).status(), "6 elements"));
  EXPECT_TRUE(Refused(info.Permute({1, 0})->Reshape({6}).status(), "without a copy"));
  EXPECT_TRUE(Refused(info.BroadcastTo({1, 3}).status(), "does not broadcast"));
}

TEST(TensorInfoTest, RefusesSizesThatOverflow) {
  constexpr int64_t kLarge = int64_t{1} << 32;
  EXPECT_TRUE(Dense({kLarge, 4}).Validate().ok());
  for (const TensorInfo& info :
       {Dense({kLarge, kLarge}), Dense({0, kLarge, kLarge}), Strided({kLarge, kLarge}, {0, 0}),
        Strided({3}, {INT64_MAX}), Strided({2}, {1}, INT64_MAX)}) {
    EXPECT_TRUE(Refused(info.Validate(), "overflows"));
  }
}

TEST(TensorInfoTest, RefusesWhatNoCaseLineCanSay) {
  EXPECT_TRUE(Refused(Dense({2, -1}).Validate(), "negative dimension"));
  TensorInfo info(DataType::kS8, {2});
  info.quantization.scales.clear();
  EXPECT_TRUE(Refused(info.Validate(), "at least one scale"));
}

TEST(DimsTest, TextRoundTrips) {
  for (const Dims& dims : {Dims{}, Dims{0, 10}, Dims{2, 3, 4}}) {
    EXPECT_EQ(*ParseDims(FormatDims(dims)), dims);
  }
  for (const char* text : {"", "2x", "x2", "2,3", "-1", "2x3.5", "99999999999999999999"}) {
    EXPECT_TRUE(Refused(ParseDims(text).status(), "is not a shape")) << text;
  }
}

TEST(DimsTest, EitherShapeBroadcasts) {
  EXPECT_EQ(*BroadcastShapes({1, 10, 1}, {3}), (Dims{1, 10, 3}));
  EXPECT_EQ(*BroadcastShapes({0}, {2, 1}), (Dims{2, 0}));
  EXPECT_TRUE(Refused(BroadcastShapes({0}, {2}).status(), "do not broadcast"));
}

}  // namespace
}  // namespace tessera
