#include "cl/abi/device_info.h"
#include "cl/abi/kernel_source.h"
#include "cl/abi/window.h"
#include "gtest/gtest.h"

namespace tessera {
namespace {

TensorInfo Strided(DataType dtype, Dims shape, Dims strides, int64_t offset = 0) {
  TensorInfo info(dtype, std::move(shape));
  info.strides = std::move(strides);
  info.offset = offset;
  return info;
}

TensorType TypeOf(const TensorInfo& info) { return TensorType::Of(info, Access::kRead); }

TEST(TensorType, FindsTheUnitAxis) {
  EXPECT_EQ(TypeOf({DataType::kF32, {4, 8}}).unit_axis, 1);
  EXPECT_EQ(TypeOf({DataType::kF32, {8, 1}}).unit_axis, 0);
  EXPECT_EQ(TypeOf(Strided(DataType::kF32, {1, 1, 8}, {9, 9, 2})).unit_axis, 1);
  EXPECT_EQ(TypeOf(Strided(DataType::kF32, {4, 8}, {64, 4})).unit_axis, -1);
  EXPECT_EQ(TypeOf({DataType::kF32, {}}).unit_axis, -1);
}

TEST(TensorType, AlignmentDividesAddressOffsetAndStrides) {
  EXPECT_EQ(TypeOf({DataType::kF16, {4, 64}}).alignment, 8);
  EXPECT_EQ(TypeOf({DataType::kU8, {4, 12}}).alignment, 4);
  EXPECT_EQ(TypeOf({DataType::kF32, {1, 7}}).alignment, 4);
  EXPECT_EQ(TypeOf(Strided(DataType::kF32, {4, 8}, {8, 1}, 6)).alignment, 2);
  EXPECT_EQ(TypeOf(Strided(DataType::kF32, {4, 8}, {64, 4})).alignment, 1);
  TensorInfo info(DataType::kF16, {4, 64});
  info.base_alignment = 4;
  EXPECT_EQ(TypeOf(info).alignment, 2);
  info = {DataType::kF16, {4, 7}};
  info.storage = Storage::kImage2d;
  EXPECT_EQ(TypeOf(info).alignment, 4);
  EXPECT_TRUE(TypeOf(info).Check(info).ok());
}

TEST(TensorType, CheckRefusesEachBrokenAssumption) {
  const TensorType type = TypeOf({DataType::kF32, {4, 8}});
  EXPECT_TRUE(type.Check(Strided(DataType::kF32, {9, 3}, {12, 1}, 4)).ok());
  EXPECT_FALSE(type.Check({DataType::kF16, {4, 8}}).ok());
  EXPECT_FALSE(type.Check({DataType::kF32, {32}}).ok());
  EXPECT_FALSE(type.Check({DataType::kF32, {4, 6}}).ok());
  EXPECT_FALSE(type.Check(Strided(DataType::kF32, {4, 8}, {32, 4})).ok());
  const TensorInfo huge = Strided(DataType::kF32, {2, 8}, {kWideSpan, 1});
  EXPECT_FALSE(type.Check(huge).ok());
  EXPECT_TRUE(TypeOf(huge).wide);
  EXPECT_FALSE(TypeOf({DataType::kF32, {kWideSpan - 1}}).wide);
}

TEST(Target, NamesRoundTrip) {
  for (const Target target : AllTargets()) EXPECT_EQ(ParseTarget(NameOf(target)).value(), target);
  EXPECT_EQ(NameOf(AllTargets().back()), "nvidia");
  EXPECT_EQ(AllTargets().back(), Target::kNvidia);
  EXPECT_FALSE(ParseTarget("mali").ok());
}

TEST(Window, RoundsUpToWholeWorkGroups) {
  const Window window({{3, 20, 4}, {0, 7, 1}});
  EXPECT_EQ(window.iterations(), 35);
  EXPECT_EQ(window.ToNdRange({4, 4, 1})->global, (std::array<int64_t, 3>{8, 8, 1}));
  EXPECT_EQ(Window::Of({2, 2, 2, 0}).ToNdRange({1, 1, 1})->global[0], 0);
  EXPECT_FALSE(window.ToNdRange({0, 1, 1}).ok());
  EXPECT_FALSE(Window::Of({2, 2, 2, 2}).ToNdRange({1, 1, 1}).ok());
  EXPECT_FALSE(Window({{0, 4, 0}, {}}).ToNdRange({1, 1, 1}).ok());
}

TEST(Window, Collapses) {
  EXPECT_EQ(Window::Of({2, 3, 4, 5}).Collapse(1, 3).value(), Window::Of({2, 12, 5}));
  EXPECT_FALSE(Window({{0, 8, 2}, {0, 3, 1}}).Collapse(0, 2).ok());
  EXPECT_FALSE(Window::Of({2, 3}).Collapse(1, 3).ok());
  EXPECT_FALSE(Window::Of({int64_t{1} << 40, int64_t{1} << 40}).Collapse(0, 2).ok());
}

TEST(Window, PartsCoverEachIterationOnce) {
  const Window window({{0, 2, 1}, {3, 20, 4}});
  for (int parts = 1; parts <= 7; ++parts) {
    std::vector<int64_t> seen;
    for (int part = 0; part < parts; ++part) {
      const Window::Dimension cut = window.Split(1, part, parts)->dimension(1);
      EXPECT_LE(cut.iterations(), (5 + parts - 1) / parts);
      for (int64_t at = cut.start; at < cut.end; at += cut.step) seen.push_back(at);
    }
    EXPECT_EQ(seen, (std::vector<int64_t>{3, 7, 11, 15, 19}));
  }
  EXPECT_FALSE(window.Split(1, 2, 2).ok());
  EXPECT_FALSE(window.Split(2, 0, 2).ok());
}

TEST(Window, SlicesHoldOuterDimensionsFixed) {
  const std::vector<Window> slices = Window({{0, 5, 1}, {0, 2, 1}, {1, 6, 2}}).Slices(1);
  ASSERT_EQ(slices.size(), 6);
  EXPECT_EQ(slices[1], Window({{0, 5, 1}, {1, 2, 1}, {1, 3, 2}}));
  EXPECT_EQ(slices[5], Window({{0, 5, 1}, {1, 2, 1}, {5, 6, 2}}));
}

}  // namespace
}  // namespace tessera
