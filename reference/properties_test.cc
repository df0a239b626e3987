#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "core/ops/testing.h"
#include "gtest/gtest.h"
#include "reference/reference.h"
#include "reference/testing.h"

namespace tessera::reference {
namespace {

using Floats = std::vector<float>;

Expected Of(const std::string& line, const Data& data = {}) {
  const Problem problem = TestProblem(line);
  return Compute(problem, SmallInputs(problem, data)).value();
}

Floats Drawn(float low, float high) {
  std::mt19937 random(1);
  Floats x(100);
  for (float& value : x) value = std::uniform_real_distribution(low, high)(random);
  return x;
}

float Sum(const Floats& x) { return std::accumulate(x.begin(), x.end(), 0.0f); }

// The bounds hold `results`, and none is above `widest`.
void ExpectWithinBounds(const std::string& line, const Floats& src, const Floats& results,
                        double widest) {
  const Expected expected = Of(line, {{"src", {src.begin(), src.end()}}});
  ASSERT_EQ(expected.elements.size(), results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    EXPECT_NEAR(results[i], expected.elements[i].real, expected.elements[i].error) << line;
    EXPECT_LT(expected.elements[i].error, widest) << line;
  }
}

TEST(TrackedBoundTest, HoldsASoftmaxInF32) {
  const Floats src = Drawn(-30, 30);
  Floats x = src;
  for (float& value : x) value = std::exp2((value - std::ranges::max(src)) * 1.442695f);
  const float sum = Sum(x);
  for (float& value : x) value /= sum;
  ExpectWithinBounds("softmax src=100", src, x, 1e-5);
}

TEST(TrackedBoundTest, HoldsALayerNormOfNearlyEqualNumbers) {
  const Floats src = Drawn(10000, 10001);
  Floats x = src;
  for (float& value : x) value -= src[0];
  const float mean = Sum(x) * 0.01f;
  for (float& value : x) value -= mean;
  const float variance = std::inner_product(x.begin(), x.end(), x.begin(), 0.0f) * 0.01f;
  for (float& value : x) value /= std::sqrt(variance + 1e-5f);
  ExpectWithinBounds("layer_norm src=100", src, x, 1e-4);
}

TEST(TrackedBoundTest, HoldsASumInEitherOrder) {
  const Floats src = Drawn(-1, 1);
  ExpectWithinBounds("reduce src=100", src, {Sum(src)}, 1e-3);
  ExpectWithinBounds("reduce src=100", src, {Sum({src.rbegin(), src.rend()})}, 1e-3);
}

TEST(TrackedBoundTest, IsZeroWhereNothingRounds) {
  EXPECT_EQ(Of("reduce src=2", {{"src", {0x1p23, -0x1p23}}}).elements[0].error, 0);
  EXPECT_GT(Of("reduce src=2", {{"src", {0x1p24, 1}}}).elements[0].error, 1);
  EXPECT_EQ(Of("reduce src=2 function=l1", {{"src", {1, INFINITY}}}).elements[0].error, 0);
  EXPECT_EQ(Of("pool dtype=s8 src=1x3x1 src_scale=0.1").elements[0].error, 0);
}

TEST(TrackedBoundTest, AStateThatRoundsAtATieMayGoEitherWay) {
  const auto second_step = [](double first) {
    return Of("rnn dtype=s8 src=2x1x1 weights=1x1 recurrence=1x1 src_scale=0.1 activation=relu "
              "dst_scale=1",
              {{"src", {first, 0}}, {"weights", {1}}, {"recurrence", {1}}})
        .elements[1];
  };
  EXPECT_LT(second_step(24).error, 1e-5);
  EXPECT_NEAR(second_step(25).error, 1, 1e-5);
}

TEST(UndecidedTest, OnlyAnInexactOverlapAtTheThreshold) {
  const auto undecided = [](double side, const std::string& threshold) {
    return Of("non_max_suppression scores=1x1x2 boxes=1x2x4 max_boxes=2 iou_threshold=" + threshold,
              {{"boxes", {0, 0, side, side, 0, 0, side, 2 * side}}})
        .undecided;
  };
  EXPECT_TRUE(undecided(0.3, "0.5"));
  EXPECT_FALSE(undecided(0.3, "0.501"));
  EXPECT_FALSE(undecided(3, "0.5"));
}

TEST(UndecidedTest, TwoElementsUnpooledToOnePlace) {
  EXPECT_TRUE(Of("max_unpool src=2 indices=2 shape=4", {{"indices", {1, 1}}}).undecided);
  EXPECT_FALSE(Of("max_unpool src=2 indices=2 shape=4", {{"indices", {-1, -1}}}).undecided);
}

TEST(SamplingTest, EveryOutputOfTheTrackedFamilies) {
  std::mt19937 random(1);
  for (const char* line : {
           "concat src0=2x3x2 src1=2x1x2 axis=1",
           "scatter_nd dtype=s32 src=20x3 indices=9x1 updates=9x3 update=subtract",
           "reduce dtype=f16 src=3x5000x2 axes=1 function=log_sum_exp",
           "cumulative_sum src=3x7x2 axis=1 reverse=1",
           "top_k src=3x7x2 axis=1 k=4",
           "layer_norm src=3x4x5 axes=0,2 scale=4x1 with_statistics=1",
           "instance_norm src=2x3x6 groups=3 bias=6",
           "pool src=2x5x5x2 kernel=2 with_indices=1",
           "lstm dtype=f16 src=3x2x4 weights=12x4 recurrence=12x2 projection=2x3",
           "box_transform deltas=5x8 boxes=5x4",
           "generate_proposals scores=2x3x3x2 deltas=2x3x3x8 anchors=2x4 max_boxes=5",
           "attention dtype=bf16 query=2x4x5x3 key=2x2x6x3 value=2x2x6x4 causal=1 past=-1",
       }) {
    const Problem problem = TestProblem(line);
    const HostTensors inputs = SmallInputs(problem);
    for (const std::string& slot : problem.outputs()) {
      const Expected full = Compute(problem, inputs, slot).value();
      Dims indices(9);
      for (int64_t& index : indices) index = static_cast<int64_t>(random() % full.elements.size());
      const Expected sample = ComputeAt(problem, inputs, indices, slot).value();
      for (size_t i = 0; i < indices.size(); ++i) {
        EXPECT_NEAR(sample.elements[i].value, full.elements[indices[i]].value, 1e-12) << line;
        EXPECT_NEAR(sample.elements[i].error, full.elements[indices[i]].error, 1e-12) << line;
      }
    }
  }
}

TEST(ReferenceTest, EmptyTensors) {
  for (const auto& [line, elements] : std::vector<std::pair<std::string, size_t>>{
           {"pad src=0 before=2", 2},
           {"gather src=0x2 indices=1", 2},
           {"reduce src=0x3 axes=0 function=log_sum_exp", 3},
           {"softmax src=2x0", 0},
           {"batch_norm src=0x2 mean=2 variance=2", 0},
           {"pool src=1x1x1 kernel=1 pad=1 function=average", 3},
           {"gru src=2x1x0 weights=3x0 recurrence=3x1", 2},
           {"roi_align src=0x2x2x1 rois=1x4 images=1", 1},
           {"box_transform deltas=2x0 boxes=2x4", 0},
           {"non_max_suppression scores=1x1x0 boxes=1x0x4 max_boxes=1", 1},
           {"attention query=1x1x1x2 key=1x1x0x2 value=1x1x0x3", 3},
       }) {
    EXPECT_EQ(Of(line).elements.size(), elements) << line;
  }
}

TEST(RefusalTest, NamesTheCause) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"unary src=2 function=celu alpha=-1", "alpha=-1 must be at least"},
           {"binary dtype=s8 a=2 b=2 function=power saturate=1", "saturate does not apply"},
           {"classify dtype=s8 src=2", "src is s8"},
           {"reshape src=2x3 shape=4,-1", "does not hold the 6 elements"},
           {"reshape src=2x3 shape=-1,-1", "only one -1"},
           {"permute src=2x3 axes=0,-2", "axis -2 twice"},
           {"slice src=4 steps=0", "steps must not hold 0"},
           {"slice src=4x4 starts=1,1 ends=2", "must have one length"},
           {"tile src=2x3 repeats=2", "repeats has 1 numbers"},
           {"pad src=3 before=-4", "crop more than all"},
           {"pad src=0 after=1 mode=edge", "axis 0 is empty"},
           {"pad dtype=u8 src=3 value=256", "not a value of u8"},
           {"concat src0=2x3 src1=2x4", "src1 is 2x4, but must be 2x3"},
           {"concat src0=2 src2=2", "src1 is missing"},
           {"split src=5 sizes=2,2", "sizes add up to 4"},
           {"space_to_depth src=1x3x4x1", "the height is 3"},
           {"depth_to_space src=1x2x2x6", "the number of channels is 6"},
           {"space_to_batch src=1x2x3x1", "the padded width is 3"},
           {"batch_to_space src=4x1x1x1 crop=2", "crop removes more than all"},
           {"channel_shuffle src=1x6 groups=4", "a multiple of 4"},
           {"fill dtype=s32 shape=2 step=0.5", "step=0.5 is not a value"},
           {"triangular src=3", "must have rank 2"},
           {"gather src=3 indices=2 indices_dtype=f32", "indices is f32"},
           {"gather_elements src=2x2 indices=1x3", "longer along axis 1"},
           {"gather_nd src=2x2 indices=3x1 batch_axes=1", "batch axes must agree"},
           {"scatter_elements src=4 indices=2 updates=3", "updates is 3, but must be 2"},
           {"scatter_nd src=4 indices=1x2 updates=1", "the last dimension of indices=2"},
           {"reduce src=2x3 axes=2", "axis 2, but the rank is 2"},
           {"reduce dtype=s32 src=2 function=l2", "l2 does not apply to s32"},
           {"arg_reduce src=2x0", "is empty"},
           {"cumulative_sum dtype=s8 src=2", "src is s8"},
           {"top_k src=3 k=4", "k=4 must be from 0 to 3"},
           {"softmax src=3 beta=0", "beta=0 must be at least"},
           {"layer_norm src=2x0 with_statistics=1", "there are no statistics"},
           {"rms_norm src=2x3 scale=2", "scale: "},
           {"l2_norm src=3 epsilon=-1", "epsilon=-1 must be at least 0"},
           {"instance_norm src=1x2x6 groups=4", "divide the 6 channels"},
           {"batch_norm src=1x3 mean=3 variance=2", "variance is 2, but must be 3"},
           {"fold_batch_norm src=2x3 mean=3 variance=2", "mean is 3, but must be 2"},
           {"channel_norm src=1x3 mean=3", "deviation is missing"},
           {"local_response_norm src=1x2x3 region=square", "must have rank 4"},
           {"pool src=1x2x1 kernel=3", "the kernel reaches over 3"},
           {"pool src=1x2x1 stride=2", "need a kernel"},
           {"pool src=1x2x1 function=l2 with_indices=1", "only to function=max"},
           {"max_unpool src=1x2 indices=1x2 shape=4", "dst's 2 dimensions"},
           {"resize src=2x2 shape=4 scales=2", "give shape or scales"},
           {"resize src=0 shape=4", "cannot grow"},
           {"resize src=4 shape=2 coordinates=crop", "needs a roi"},
           {"resize src=4x4 roi=2 shape=2,2 coordinates=crop crop_axes=1", "among crop_axes"},
           {"grid_sample src=1x2x2x1 grid=1x3x3x3", "must be 1x3x3x2"},
           {"grid_sample src=1x0x2x1 grid=1x3x3x2", "a side of src"},
           {"deform_patches src=1x2x2x3 offsets=1x2x2x4 groups=2", "groups=2 must divide"},
           {"deform_patches src=1x4x4x1 offsets=1x2x2x9 kernel=3", "must be 1x2x2x18"},
           {"col2im src=1x4x5 shape=3,3 kernel=2", "4 columns"},
           {"rnn src=1x1x2 weights=3x2 recurrence=3x2", "recurrence is 3x2, but must be 3x3"},
           {"gru src=1x1x2 weights=4x2 recurrence=4x1", "a positive multiple of 3"},
           {"lstm src=1x1x2 weights=4x2 recurrence=4x1 projection_clip=1", "need a projection"},
           {"roi_align src=1x2x2x1 rois=1x4 images=1 samples=257", "samples=257"},
           {"roi_pool src=1x2x2x1 rois=1x5 images=1", "rois is 1x5, but must be 1x4"},
           {"crop_and_resize src=1x2x2x1 rois=1x4 images=1 size=0", "size=0"},
           {"box_transform deltas=1x6 boxes=1x4", "deltas is 1x6"},
           {"prior_boxes min_sizes=1,2 max_sizes=3", "max_sizes has 1 numbers"},
           {"non_max_suppression scores=1x1x3 boxes=1x2x4", "boxes is 1x2x4, but must be 1x3x4"},
           {"generate_proposals scores=1x2x2x3 deltas=1x2x2x3 anchors=3x4", "must be 1x2x2x12"},
           {"attention query=1x3x1x2 key=1x2x1x2 value=1x2x1x2", "must divide query's 3"},
           {"attention query=1x1x1x2 key=1x1x1x2 value=1x1x1x2 past=1", "only with causal=1"},
       }) {
    const absl::Status status = ParseCase(line).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << line;
    EXPECT_NE(status.message().find(cause), std::string::npos) << line << " gives " << status;
  }
}

}  // namespace
}  // namespace tessera::reference
