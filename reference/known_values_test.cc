// The expected values were computed by ONNX Runtime, or with NumPy where ONNX lacks the operator.

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "core/ops/testing.h"
#include "gtest/gtest.h"
#include "reference/reference.h"
#include "reference/testing.h"

namespace tessera::reference {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInf = std::numeric_limits<double>::infinity();

// `outputs` follows the signature's order. Fractions are given to five digits.
void ExpectOutputs(const std::string& line, const std::vector<Values>& outputs,
                   const Data& data = {}) {
  const Problem problem = TestProblem(line);
  const HostTensors inputs = SmallInputs(problem, data);
  ASSERT_EQ(problem.outputs().size(), outputs.size()) << line;
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    SCOPED_TRACE(problem.outputs()[slot] + " of " + line);
    const Expected expected = Compute(problem, inputs, problem.outputs()[slot]).value();
    EXPECT_FALSE(expected.undecided);
    ASSERT_EQ(expected.elements.size(), outputs[slot].size());
    for (size_t i = 0; i < outputs[slot].size(); ++i) {
      const Element& element = expected.elements[i];
      const double known = outputs[slot][i];
      const double tolerance =
          expected.exact || !std::isfinite(known) ? 0 : 1e-4 * std::max(std::abs(known), 0.1);
      const bool same = element.value == known || (std::isnan(known) && std::isnan(element.value));
      EXPECT_TRUE(same || std::abs(element.value - known) <= tolerance)
          << "element " << i << " is " << element.value << ", not " << known;
      EXPECT_LT(element.error, 1e-3) << "element " << i;
    }
  }
}

TEST(KnownValuesTest, Elementwise) {
  ExpectOutputs("unary src=4 function=selu alpha=1.5 beta=2", {{-2.3306, -1.1804, 1, 3}});
  ExpectOutputs("expression src0=4 steps=selu(src0)", {{-1.1113, 0, 1.0507, 2.1014}},
                {{"src0", {-1, 0, 1, 2}}});
  ExpectOutputs("expression src0=2 steps=clamp(src0,0);leaky_relu(src0,0);add(t0,t1)", {{0, 18}},
                {{"src0", {-9, 9}}});
  ExpectOutputs("unary src=4 function=celu alpha=2", {{-1.0553, -0.4424, 0.5, 1.5}});
  ExpectOutputs("unary src=4 function=mish", {{-0.2981, -0.22074, 0.37525, 1.4034}});
  ExpectOutputs("unary src=4 function=gelu_tanh", {{-0.10043, -0.15429, 0.34571, 1.3996}});
  ExpectOutputs("unary src=3 function=thresholded_relu alpha=1", {{0, 2, kNan}},
                {{"src", {1, 2, kNan}}});
  ExpectOutputs("unary src=4 function=shrink alpha=1 beta=0.5", {{-1.5, 0, 0, 1.5}},
                {{"src", {-2, -1, 1, 2}}});
  ExpectOutputs("binary dtype=s8 a=5 b=5 function=power", {{-13, -128, 1, 0, -1}},
                {{"a", {3, -2, 0, 2, -1}}, {"b", {5, 7, 0, -1, -3}}});
  ExpectOutputs("classify src=4 nan=1 negative_infinity=1", {{1, 0, 1, 0}},
                {{"src", {kNan, kInf, -kInf, 0}}});
}

TEST(KnownValuesTest, Movement) {
  ExpectOutputs("pad dtype=s8 src=1 before=1 src_zero_point=9", {{9, 5}}, {{"src", {5}}});
  ExpectOutputs("pad dtype=s8 src=1 before=1 src_zero_point=9 value=0", {{0, 5}}, {{"src", {5}}});
  ExpectOutputs("reshape dtype=s8 src=2x2 shape=-1,1", {{-12, -4, 4, 12}});
  ExpectOutputs("permute dtype=s8 src=2x3x2 axes=1,-1,0",
                {{-12, 7, -4, -14, 4, -6, 12, 2, -9, 10, -1, -11}});
  ExpectOutputs("slice dtype=s8 src=4x5 starts=-1,1 ends=0,9 steps=-2,2 axes=1,0",
                {{2, -14, -5, 8}});
  ExpectOutputs("tile dtype=s8 src=2x2 repeats=2,2",
                {{-12, -4, -12, -4, 4, 12, 4, 12, -12, -4, -12, -4, 4, 12, 4, 12}});
  ExpectOutputs("pad dtype=s8 src=3 before=5 after=4 mode=reflect",
                {{-4, -12, -4, 4, -4, -12, -4, 4, -4, -12, -4, 4}});
  ExpectOutputs("pad dtype=s8 src=3 before=5 after=4 mode=symmetric",
                {{-4, 4, 4, -4, -12, -12, -4, 4, 4, -4, -12, -12}});
  ExpectOutputs("pad dtype=s8 src=3 before=5 after=4 mode=edge",
                {{-12, -12, -12, -12, -12, -12, -4, 4, 4, 4, 4, 4}});
  ExpectOutputs("pad dtype=s8 src=3 before=5 after=4 mode=wrap",
                {{-4, 4, -12, -4, 4, -12, -4, 4, -12, -4, 4, -12}});
  ExpectOutputs("pad dtype=s8 src=3 before=-1 after=2 between=1 value=7", {{7, -4, 7, 4, 7, 7}});
  ExpectOutputs("concat dtype=s8 src0=2x1 src1=2x0 src2=2x2 axis=1", {{-11, -11, -3, -3, 5, 13}});
  ExpectOutputs("concat dtype=s8 src0=3 src1=3 src1_scale=0.5 axis=1 stack=1",
                {{-11, -6, -3, -2, 5, 2}});
  ExpectOutputs("split dtype=s8 src=2x3 axis=1 sizes=1,2", {{-12, 12}, {-4, 4, -9, -1}});
  ExpectOutputs("split dtype=s8 src=3x2 axis=-1", {{-12, 4, -9}, {-4, 12, -1}});
  ExpectOutputs("space_to_depth dtype=s8 src=1x2x4x2",
                {{-12, -4, 4, 12, -6, 2, 10, -11, -9, -1, 7, -14, -3, 5, 13, -8}});
  ExpectOutputs("space_to_depth dtype=s8 src=1x2x4x2 channel_major=1",
                {{-12, 4, -6, 10, -4, 12, 2, -11, -9, 7, -3, 13, -1, -14, 5, -8}});
  ExpectOutputs("depth_to_space dtype=s8 layout=nchw src=1x8x1x2",
                {{-12, -9, -4, -1, -6, -3, 2, 5, 4, 7, 12, -14, 10, 13, -11, -8}});
  ExpectOutputs("depth_to_space dtype=s8 layout=nchw src=1x8x1x2 channel_major=1",
                {{-12, 4, -4, 12, -9, 7, -1, -14, -6, 10, 2, -11, -3, 13, 5, -8}});
  ExpectOutputs("space_to_batch dtype=s8 src=2x1x3x1 pad=1,0,0,1 src_zero_point=3 dst_zero_point=3",
                {{3, 3, 3, 3, 3, 3, 3, 3, -12, 4, 12, -1, -4, 3, -9, 3}});
  ExpectOutputs("batch_to_space dtype=s8 src=12x1x1x1 block=2,3 crop=0,1,0,0",
                {{4, -9, -6, 10, 12, -1, 2, -11}});
  ExpectOutputs("channel_shuffle dtype=s8 src=1x6 groups=2", {{-12, 12, -4, -9, 4, -1}});
  ExpectOutputs("fill shape=4 value=1 step=0.25", {{1, 1.25, 1.5, 1.75}});
  ExpectOutputs("fill dtype=u8 shape=3 value=250 step=4", {{250, 254, 2}});
  ExpectOutputs("triangular dtype=s8 src=2x2x3 diagonal=1",
                {{0, -4, 4, 0, 0, -1, 0, -14, -6, 0, 0, -11}});
  ExpectOutputs("triangular dtype=s8 src=3x2 upper=0", {{-12, 0, 4, 12, -9, -1}});
}

TEST(KnownValuesTest, Indexing) {
  ExpectOutputs("gather dtype=s8 src=2x3x2 indices=2x1 axis=1",
                {{-9, -1, -12, -4, 10, -11, 7, -14}}, {{"indices", {-1, 0}}});
  ExpectOutputs("gather dtype=s8 src=3 indices=3 out_of_range=skip", {{0, -12, 0}},
                {{"indices", {3, -3, -4}}});
  ExpectOutputs("gather_elements dtype=s8 src=3x3 indices=2x2", {{7, -4, 12, -9}},
                {{"indices", {2, 0, -2, 1}}});
  ExpectOutputs("gather_nd dtype=s8 src=2x2x3x2 indices=2x1x2 batch_axes=1", {{10, -11, 13, -8}},
                {{"indices", {1, 2, 0, -2}}});
  ExpectOutputs("scatter_elements src=2x3 indices=2x2 updates=2x2 axis=1 update=replace",
                {{-1.5, 0.25, 0.5, -1.375, -1.125, 1.25}}, {{"indices", {1, 1, -1, 0}}});
  ExpectOutputs("scatter_elements src=2x3 indices=2x2 updates=2x2 axis=1 update=multiply",
                {{-1.5, 0.09375, 0.5, -2.0625, -1.125, -0.15625}}, {{"indices", {1, 1, -1, 0}}});
  ExpectOutputs("scatter_nd src=3x2 indices=3x1 updates=3x2 update=add out_of_range=skip",
                {{-1.5, -0.5, 0.5, 1.5, -0.625, -1.25}}, {{"indices", {2, 2, 5}}});
}

TEST(KnownValuesTest, Reduction) {
  ExpectOutputs("reduce src=2x2x3 axes=0,2 function=min", {{-1.75, -1.375}});
  ExpectOutputs("reduce src=2x2x3 axes=0,2 function=max", {{0.875, 1.5}});
  ExpectOutputs("reduce src=2x2x3 axes=0,2 function=sum", {{-3.125, 0.375}});
  ExpectOutputs("reduce src=2x2x3 axes=0,2 function=mean", {{-0.52083, 0.0625}});
  ExpectOutputs("reduce src=2x2x3 axes=0,2 function=product", {{0.43066, -0.090637}});
  ExpectOutputs("reduce src=2x2x3 axes=0,2 function=sum_of_squares", {{7.1406, 7.0469}});
  ExpectOutputs("reduce src=2x2x3 axes=0,2 function=l1", {{5.875, 5.625}});
  ExpectOutputs("reduce src=2x2x3 axes=0,2 function=l2", {{2.6722, 2.6546}});
  ExpectOutputs("reduce src=2x2x3 axes=0,2 function=log_sum_exp", {{1.709, 2.3717}});
  ExpectOutputs("reduce src=2 function=log_sum", {{1.0986}}, {{"src", {1, 2}}});
  ExpectOutputs("reduce src=2x0 axes=1 function=min", {{kInf, kInf}});
  ExpectOutputs("reduce dtype=s32 src=2 function=product", {{-2147319807}},
                {{"src", {65537, 98305}}});
  ExpectOutputs("reduce dtype=s32 src=2 function=mean", {{-1073741825}},
                {{"src", {-2147483647, -4}}});
  ExpectOutputs("reduce dtype=u8 src=2x3 axes=1 src_zero_point=3 dst_scale=2", {{10, 18}});
  ExpectOutputs("arg_reduce src=2x3 least=1 last=1", {{1, 2}}, {{"src", {1, 1, 2, 0, 3, 0}}});
  ExpectOutputs("arg_reduce src=4", {{1}}, {{"src", {kInf, kNan, kNan, 0}}});
  ExpectOutputs("cumulative_sum src=3x2 axis=0 exclusive=1 reverse=1",
                {{-0.625, 1.375, -1.125, -0.125, 0, 0}});
  ExpectOutputs("cumulative_sum dtype=s32 src=2x3", {{-12, -16, -12, 12, 3, 2}});
  ExpectOutputs("top_k src=4x2 k=2 axis=0", {{0.875, 1.5, 0.5, -0.125}, {3, 1, 1, 2}});
  ExpectOutputs("top_k src=4 k=4 least=1", {{1, 2, 2, kNan}, {2, 1, 3, 0}},
                {{"src", {kNan, 2, 1, 2}}});
}

TEST(KnownValuesTest, Normalization) {
  ExpectOutputs("softmax src=3x2 axis=0 beta=2",
                {{0.017326, 0.017326, 0.94599, 0.94599, 0.03668, 0.03668}});
  ExpectOutputs("softmax src=3 log=1", {{-2.4076, -1.4076, -0.40761}});
  ExpectOutputs(
      "layer_norm src=2x3 scale=3 bias=3 with_statistics=1",
      {{1.6559, 1.125, -0.58145, -1.512, 1.4043, -1.6444}, {-0.5, 0.083333}, {1.2247, 0.92444}});
  ExpectOutputs("rms_norm src=2x3 scale=3",
                {{1.9584, 0.13056, 0.39167, -1.7282, 0.25923, -0.08641}});
  ExpectOutputs("l2_norm src=3x2 axes=0",
                {{-0.77299, -0.31524, 0.25766, 0.94573, -0.57974, -0.078811}});
  ExpectOutputs("instance_norm src=1x3x2 scale=2 bias=2",
                {{1.265, 1.353, -1.615, 0.77699, 0.72502, 1.245}});
  ExpectOutputs("instance_norm layout=nchw src=1x4x2 scale=4 bias=4 groups=2",
                {{1.802, 0.68401, 1.0132, 0.78959, -1.9464, -1.1946, 1.967, -2.638}});
  ExpectOutputs("batch_norm src=3x2 mean=2 variance=2 scale=2 bias=2 activation=gelu",
                {{2.769, 0.87917, 0.85098, 0.57615, 2.4275, 0.82044}}, {{"variance", {2, 3}}});
  ExpectOutputs("fold_batch_norm src=2x2 layer_bias=2 mean=2 variance=2 scale=2 bias=2",
                {{1.3258, 0.44194, -0.072169, -0.21651}, {2.7766, 1.0348}}, {{"variance", {2, 3}}});
  ExpectOutputs("channel_norm layout=nchw src=1x2x2 mean=2 deviation=2", {{-3, -2, -1, -1.6154}});
  ExpectOutputs("local_response_norm src=1x1x1x5 size=3 alpha=2",
                {{-0.71881, -0.22895, 0.22895, 0.58489, -0.45496}});
  ExpectOutputs("local_response_norm src=1x2x3x1 size=2 alpha=2 region=square",
                {{-0.52955, -0.31011, 0.45536, 0.70092, -0.77606, -0.12427}});
}

TEST(KnownValuesTest, SelectingKeepsTheRealNumbers) {
  for (const std::string line :
       {"concat src0=2 src1=1 src0_scale=0.1 src1_scale=0.1",
        "concat src0=2 src1=1 src0_scale=0.05 src1_scale=0.1", "pool src=1x2x1 src_scale=0.1",
        "resize src=2 shape=3 src_scale=0.1", "pad src=2 after=1 src_scale=0.1",
        "slice src=2 src_scale=0.1"}) {
    EXPECT_EQ(TestProblem(line + " dtype=u8").tensor("dst").quantization, Quantization{{0.1f}})
        << line;
  }
  // Neither input's range holds the other's.
  ExpectOutputs("concat dtype=u8 src0=1 src1=1 src1_zero_point=255", {{255, 0}},
                {{"src0", {255}}, {"src1", {0}}});
}

TEST(KnownValuesTest, Pooling) {
  ExpectOutputs(
      "pool layout=nchw src=1x2x4x4 kernel=2 stride=2 dilation=2 pad=1 with_indices=1",
      {{-0.125, -0.125, 0.625, 0.625, 1.375, 1.375, 1.375, 1.375}, {5, 5, 13, 13, 21, 21, 21, 21}});
  ExpectOutputs("pool src=1x6x2 function=average kernel=3 stride=2 pad=1 ceil=1",
                {{-0.5, 0.5, 0.083333, -0.125, 0.45833, -0.95833, 1.25, -1.375}});
  ExpectOutputs("pool src=1x6x2 function=average kernel=3 stride=2 pad=1 ceil=1 count_padding=1",
                {{-0.33333, 0.33333, 0.083333, -0.125, 0.45833, -0.95833, 0.625, -0.6875}});
  ExpectOutputs("pool src=1x2x3x2x2 function=l2 kernel=2", {{3.1549, 2.8913, 2.9155, 2.894}});
  ExpectOutputs("pool src=2x2x3x2 function=rms", {{1.0533, 1.1204, 1.0897, 0.88829}});
  ExpectOutputs("max_unpool src=1x1x2 indices=1x1x2 shape=1,1,4", {{0, -1.5, -0.5, 0}},
                {{"indices", {1, 2}}});
  ExpectOutputs("resize dtype=s8 src=2 shape=8 coordinates=asymmetric rounding=half_down",
                {{-12, -12, -12, -4, -4, -4, -4, -4}});
  ExpectOutputs("resize dtype=s8 src=2 shape=8 coordinates=asymmetric rounding=half_up",
                {{-12, -12, -4, -4, -4, -4, -4, -4}});
  ExpectOutputs("resize dtype=s8 src=2 shape=8 coordinates=asymmetric rounding=floor",
                {{-12, -12, -12, -12, -4, -4, -4, -4}});
  ExpectOutputs("resize dtype=s8 src=2 shape=8 coordinates=asymmetric rounding=ceil",
                {{-12, -4, -4, -4, -4, -4, -4, -4}});
  const Values ramp = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19};
  ExpectOutputs("resize src=20 scales=0.2 coordinates=asymmetric rounding=floor", {{0, 5, 10, 15}},
                {{"src", ramp}});
  ExpectOutputs("resize dtype=s8 src=4 shape=2 coordinates=half_pixel_ahead", {{-4, 12}});
  ExpectOutputs("resize src=2x3 shape=3,2 function=linear coordinates=half_pixel",
                {{-1.25, 0.25, -0.20312, -0.0625, 0.84375, -0.375}});
  ExpectOutputs("resize src=2x3 shape=1,4 function=linear coordinates=pytorch_half_pixel",
                {{-1.5, -0.875, -0.125, 0.5}});
  ExpectOutputs("resize src=2x3 shape=3,2 function=linear coordinates=align_corners",
                {{-1.5, 0.5, 0, 0.1875, 1.5, -0.125}});
  ExpectOutputs("resize src=3x4 scales=0.8,0.8 function=cubic",
                {{-1.3704, -0.035395, 0.99862, -0.85443, 0.72083, -0.81657}});
  ExpectOutputs("resize src=3x4 scales=0.8,0.8 function=cubic exclude_outside=1 cubic_a=-0.5",
                {{-1.3988, -0.084623, 1.0495, -0.8851, 0.58676, -0.86964}});
}

TEST(KnownValuesTest, Sampling) {
  ExpectOutputs(
      "grid_sample layout=nchw src=1x1x3x4 grid=1x2x3x2 function=linear padding=zeros "
      "align_corners=0",
      {{0, -0.79102, 0, -0.34375, 0, 0.34375}});
  ExpectOutputs(
      "grid_sample layout=nchw src=1x1x3x4 grid=1x2x3x2 function=cubic padding=reflection "
      "align_corners=0",
      {{-1.9719, -1.1694, 0.77562, -0.41553, 1.3254, 0.73474}});
  ExpectOutputs(
      "grid_sample layout=nchw src=1x1x3x4 grid=1x2x3x2 function=cubic padding=border "
      "align_corners=1",
      {{-0.34998, -0.91663, 1.9291, -0.23438, 1.7776, 0.75185}});
  ExpectOutputs(
      "grid_sample layout=nchw src=1x1x3x4 grid=1x2x3x2 function=nearest padding=reflection "
      "align_corners=1",
      {{-1.75, -1.125, 1.5, 0.25, 0.5, 0.25}});
  ExpectOutputs(
      "deform_patches layout=nchw src=1x1x4x4 offsets=1x4x2x2 mask=1x2x2x2 kernel=1,2 stride=2",
      {{0, 0.38281, -0.21094, -0.19336, -0.039062, -0.0029297, -0.054688, 0.91797}});
  ExpectOutputs("col2im src=1x4x6 shape=3,3 kernel=2 pad=0,1,0,0",
                {{0.375, -1.25, -0.75, -1.875, 2.125, -1, 1.375, -0.25, -0.25}});
  ExpectOutputs("resize src=5x7 shape=2,3 function=cubic antialias=1",
                {{-0.538, 0.20512, -0.13955, -0.046548, 0.24165, -0.14601}});
  ExpectOutputs("resize src=4x5 roi=4 shape=2,3 function=linear coordinates=crop outside=9",
                {{-0.2875, 0.625, 9, -0.395, -0.6425, 9}}, {{"roi", {0.1, 0.2, 0.9, 1.2}}});
  ExpectOutputs(
      "transposed_conv3d layout=ncdhw src=1x1x2x1x2 weights=1x1x3x1x2 stride=2 pad=1,0,0,1,0,1",
      {{-2.25, 1.6875, -0.75, -0.0625, -1.0625, -0.6875, 0.75, -0.5625, 2.25}});
}

TEST(KnownValuesTest, RandomNumbers) {
  const Data state = {{"key", {7}}, {"counter", {3}}};
  ExpectOutputs("random key=scalar counter=scalar shape=3",
                {{9872930 * 0x1p-24, 7365235 * 0x1p-24, 5104916 * 0x1p-24}}, state);
  ExpectOutputs(
      "random key=scalar counter=scalar shape=9 distribution=normal",
      {{-1.2359, 0.49831, 0.43058, 0.73499, 2.5708, -0.28701, -1.3357, 0.30161, -0.73684}}, state);
}

TEST(KnownValuesTest, IntegerProductsWrap) {
  ExpectOutputs("integer_gemm dtype=s32 a=1x2 b=2x1 c=scalar alpha=3 beta=-2", {{1815307969}},
                {{"a", {70000, -5}}, {"b", {70001, 9}}, {"c", {4}}});
}

TEST(KnownValuesTest, Recurrent) {
  ExpectOutputs("rnn src=2x2x3 weights=2x3 recurrence=2x2 bias=2 hidden=2x2 lengths=2 reverse=1",
                {{0.15499, 1, -0.78637, -0.14211, 0, 0, -0.73407, -0.94964},
                 {0.15499, 1, -0.78637, -0.14211}},
                {{"lengths", {1, 2}}});
  ExpectOutputs("gru src=2x1x3 weights=6x3 recurrence=6x2 bias=6 recurrence_bias=6 hidden=1x2",
                {{0.085645, -1.4988, -0.77789, -1.3119}, {-0.77789, -1.3119}});
  ExpectOutputs(
      "gru src=2x1x3 weights=6x3 recurrence=6x2 bias=6 recurrence_bias=6 hidden=1x2 "
      "linear_before_reset=1",
      {{0.09748, -1.4991, -0.21743, -1.315}, {-0.21743, -1.315}});
  ExpectOutputs("lstm src=2x1x3 weights=8x3 recurrence=8x2 bias=8 hidden=1x2 cell=1x2 peephole=6",
                {{-0.18424, 0.84041, -0.021931, 0.5902}, {-0.021931, 0.5902}, {-0.61947, 0.72027}});
  ExpectOutputs(
      "lstm src=2x1x2 weights=9x2 recurrence=9x2 bias=9 norm_scale=9 projection=2x3 "
      "projection_bias=2 coupled=1 cell_clip=0.25 projection_clip=1.5",
      {{-0.29212, 0.79898, -0.39572, 0.37119}, {-0.39572, 0.37119}, {0.25, 0.25, 0.25}});
  ExpectOutputs(
      "rnn dtype=s8 src=3x1x2 weights=2x2 recurrence=2x2 src_scale=0.1 src_zero_point=2 "
      "weights_scale=0.02,0.04 recurrence_scale=0.1 dst_scale=0.01 last_hidden_scale=0.25",
      {{6, -43, -4, 28, 11, -60}, {0, -2}});
}

TEST(KnownValuesTest, Detection) {
  ExpectOutputs("roi_align src=2x4x5x1 rois=2x4 images=2 size=2 spatial_scale=0.5",
                {{0.37147, 0.0023329, -0.55686, -0.18967, -0.14844, 0.229, 0.36719, -0.02832}},
                {{"rois", {1, 0.5, 7, 9, -3, 2, 4, 5}}, {"images", {1, 0}}});
  ExpectOutputs(
      "roi_align layout=nchw src=2x2x4x5 rois=2x4 images=2 size=1,2 samples=2 half_pixel=0 max=1",
      {{0.52734, 0.65625, 0.45703, 0.85938, 0.3125, 0.28125, 0.65625, 0.16406}},
      {{"rois", {1, 0.5, 7, 9, -3, 2, 4, 5}}, {"images", {1, 0}}});
  ExpectOutputs("roi_pool src=2x4x5x1 rois=2x4 images=2 size=2 spatial_scale=0.5",
                {{1.5, 1.125, -0.75, 1.25, 1.25, 1.25, 1.25, 1.25}},
                {{"rois", {1, 0.5, 7, 9, -3, 2, 4, 5}}, {"images", {1, 0}}});
  ExpectOutputs("crop_and_resize src=1x4x5x1 rois=1x4 images=1 size=2,3 outside=9",
                {{-0.2875, 0.625, 9, -0.395, -0.6425, 9}},
                {{"rois", {0.1, 0.2, 0.9, 1.2}}, {"images", {0}}});
  ExpectOutputs("crop_and_resize src=1x4x5x1 rois=1x4 images=1 size=2,3 outside=9 nearest=1",
                {{-0.5, 1.5, 9, 0, -1.625, 9}}, {{"rois", {0.1, 0.2, 0.9, 1.2}}, {"images", {0}}});
  ExpectOutputs(
      "box_transform deltas=1x8 boxes=1x4 delta_weights=10,10,5,5 image_size=16,40 inclusive=1 "
      "before=2 after=0.5",
      {{3.1485, 3.8937, 8.789, 7.5, 3.1906, 1.8921, 9.3094, 7.3204}}, {{"boxes", {2, 3, 9, 8}}});
  ExpectOutputs("prior_boxes image_size=5,20 min_sizes=4 max_sizes=9 aspect_ratios=2 flip=1 clip=1",
                {{0.4,     0.1,     0.6, 0.9,     0.35, 0,   0.65, 1,   0.35858, 0.21716, 0.64142,
                  0.78284, 0.42929, 0,   0.57071, 1,    0.1, 0.1,  0.2, 0.2,     0.1,     0.1,
                  0.2,     0.2,     0.1, 0.1,     0.2,  0.2, 0.1,  0.1, 0.2,     0.2}});
  ExpectOutputs("non_max_suppression scores=1x2x4 boxes=1x4x4 max_boxes=3 score_threshold=-1.7",
                {{2, 1, -1, 2, 1, -1}},
                {{"boxes", {0, 0, 4, 4, 4, 5, 0, 1, 9, 9, 7, 7, 0, 2, 4, 6}}});
  ExpectOutputs(
      "non_max_suppression scores=1x2x4 boxes=1x4x4 max_boxes=3 score_threshold=-1.7 centres=1",
      {{2, 1, -1, 2, 1, -1}}, {{"boxes", {2, 2, 4, 4, 2, 3, 4, 4, 8, 8, 2, 2, 2, 4, 4, 4}}});
  ExpectOutputs(
      "generate_proposals layout=nchw scores=1x2x2x2 deltas=1x8x2x2 anchors=2x4 stride=4 "
      "delta_weights=8,8,8,8 image_size=12,16 min_size=4 candidates=6 max_boxes=4 "
      "iou_threshold=0.25",
      {{0.91176, 4.9806, 5.5882, 12, 4.6865, 0.66248, 8.8135, 7.15, 6.4791, 0, 14.177, 6.7056, 0,
        0.024659, 10.547, 11.225},
       {1.25, 0.25, -0.125, -1.125},
       {4}},
      {{"anchors", {0, 0, 9, 9, 1, 1, 5, 7}}});
}

TEST(KnownValuesTest, Attention) {
  ExpectOutputs("attention query=1x4x1x3 key=1x2x3x3 value=1x2x3x2 mask=1x3",
                {{-0.74359, 0.12943, -0.85697, 0.12073, -1.0714, -0.78203, 0.69928, -0.94119}});
  ExpectOutputs("attention query=2x1x2x2 key=2x1x3x2 value=2x1x3x2 causal=1 past=1 scale=0.5",
                {{0.46966, -0.96754, 0.32279, -0.66643, 0.30706, 0.34324, -0.061704, 0.0051215}});
  ExpectOutputs("attention query=1x1x2x2 key=1x1x3x2 value=1x1x3x2 mask=2x3 mask_dtype=bool",
                {{-0.73608, 0.26391, 0, 0}}, {{"mask", {1, 0, 1, 0, 0, 0}}});
}

}  // namespace
}  // namespace tessera::reference
