#include "core/ops/problem.h"

#include <initializer_list>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/ops/testing.h"
#include "gtest/gtest.h"

namespace tessera {
namespace {

struct Row {
  const char* words;
  const char* expected;
};

// Each row's words complete the line, and the message must name the operator and hold the cause.
void ExpectRefused(const std::string& start, std::initializer_list<Row> rows) {
  for (const Row& row : rows) {
    const std::string line = start + " " + row.words;
    const absl::Status status = ParseCase(line).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status) &&
                absl::StartsWith(status.message(), line.substr(0, line.find(' ')) + ": ") &&
                absl::StrContains(status.message(), row.expected))
        << line << "\n"
        << status.ToString();
  }
}

TEST(ProblemTest, InfersOutputs) {
  for (const Row& row : std::initializer_list<Row>{
           {"gemm a=2x3 b=3x4", "f32 2x4"},
           {"gemm dtype=bf16 a=3x2 b=4x3 transpose_a=1 transpose_b=1", "bf16 2x4"},
           {"gemm a=5x1x2x3 b=6x3x4 c=2x1 beta=1 bias=4", "f32 5x6x2x4"},
           {"gemm a=7x2x3x5 b=7x5x4 a_as_3d=1", "f32 7x6x4"},
           {"gemm a=6x5 b=5x4 dst_depth=3 c=3x1x4", "f32 3x2x4"},
           {"gemm a=2x0 b=0x4", "f32 2x4"},
           {"gemm a=0x0x3 b=3x0", "f32 0x0x0"},
           {"gemm a=2147418111x1 b=1x1", "f32 2147418111x1"},
           {"gemm a=4x2x3 b=3x4 a_strides=0,3,1 dst_strides=1,16,4", "f32 4x2x4"},
           {"gemm a=2x3 b=3x4 bias=4 b_storage=image2d bias_storage=image1d", "f32 2x4"},
           {"gemm a=2x3 b=3x4 activation=clamp activation_beta=inf", "f32 2x4"},
           {"quantized_gemm dtype=u8 a=2x3 b=3x2 b_dtype=s8 bias=2 b_scale=1,2", "s32 2x2"},
           {"quantized_gemm a=2x3 b=3x2 a_scale=0.5 b_scale=1,3 dst_scale=0.5,1.5", "s32 2x2"},
           {"quantized_gemm a=2x3 b=3x4 dst_dtype=s16 rule=fixed_point a_scale=1e9", "s16 2x4"},
           {"matmul a=3 b=3", "f32 scalar"},
           {"matmul dtype=f16 a=3 b=2x3x4", "f16 2x4"},
           {"matmul dtype=s8 a=2x5x3 b=3", "s32 2x5"},
           {"fully_connected src=2x3x4x5 weights=7x60", "f32 2x7"},
           {"fully_connected dtype=u8 src=2x3 weights=3x7 transpose_weights=1 bias=7", "s32 2x7"},
           {"output_stage src=2x3 bias=3 src_scale=1,2,3", "s8 2x3"},
           {"output_stage dtype=u8 src=0", "u8 0"},
           {"pack_lhs src=3x9x5 m0=2 k0=3 v0=2", "f32 3x3x24"},
           {"pack_rhs dtype=s8 src=5x9 n0=2 k0=3 h0=2", "s8 3x24"},
           {"conv2d src=1x35x35x48 weights=64x5x5x48 pad=2", "f32 1x35x35x64"},
           {"conv2d layout=nchw src=2x3x9x8 weights=5x3x3x2 stride=2,3 pad=1,0,0,2 dilation=2,1",
            "f32 2x5x3x3"},
           {"conv2d dtype=u8 src=1x1x9x6 weights=4x1x3x3 groups=2 weights_dtype=s8", "s32 1x1x7x4"},
           {"depthwise_conv2d src=1x5x5x3 weights=1x3x3x6 depth_multiplier=2", "f32 1x3x3x6"},
           {"depthwise_conv2d dtype=s8 layout=nchw src=1x3x5x5 weights=3x1x3x2 dst_dtype=u8",
            "u8 1x3x3x4"},
           {"transposed_conv2d src=1x3x4x2 weights=5x3x2x2 stride=2,3 pad=1,0,0,2 "
            "output_padding=1,2",
            "f32 1x7x11x5"},
           {"conv3d layout=ncdhw src=2x3x4x5x6 weights=7x3x1x2x3 pad=1,0,0,2,0,0", "f32 2x7x7x4x4"},
           {"conv2d src=1x0x3x2 weights=0x2x3x2 pad=1,0,1,0", "f32 1x1x1x0"},
           {"conv3d src=0x1x1x1x2 weights=3x1x1x1x2", "f32 0x1x1x1x3"},
           {"conv2d src=0x3x3x0 weights=2x3x3x0", "f32 0x1x1x2"},
       }) {
    const absl::StatusOr<Case> parsed = ParseCase(row.words);
    ASSERT_TRUE(parsed.ok()) << parsed.status().ToString();
    const TensorInfo& dst = parsed->problem.tensor("dst");
    EXPECT_EQ(absl::StrCat(NameOf(dst.dtype), " ", FormatDims(dst.shape)), row.expected);
  }
}

TEST(ProblemTest, AddsTheOutputsThatAreLeftOut) {
  const TensorInfo square(DataType::kS8, {2, 2});
  const Problem problem = *Problem::Create(QuantizedGemm(), {{"a", square}, {"b", square}});
  EXPECT_EQ(problem.tensor("dst"), TensorInfo(DataType::kS32, {2, 2}));
  EXPECT_EQ(problem.Find("bias"), nullptr);
}

TEST(ProblemTest, SuggestsTheNearSlot) {
  const TensorInfo square(DataType::kF32, {2, 2});
  EXPECT_EQ(
      Problem::Create(FullyConnected(), {{"src", square}, {"weight", square}}).status().message(),
      "fully_connected: unknown slot 'weight'; did you mean 'weights'?");
}

TEST(ProblemTest, ImageOutputsAreUnimplemented) {
  EXPECT_TRUE(absl::IsUnimplemented(ParseCase("gemm a=4x4 b=4x4 dst_storage=image2d").status()));
}

TEST(ProblemTest, RefusesBadTensors) {
  ExpectRefused("gemm a=2x3x4 b=4x5", {{"a_strides=1,2", "a: shape 2x3x4 needs 3 strides, not 2"},
                                       {"b_strides=-5,1", "b: strides -5,1 must not be negative"},
                                       {"dst_offset=-1", "dst: offset -1"},
                                       {"a_strides=4611686018427387904,4,1", "overflows"},
                                       {"a_alignment=2", "alignment 2"},
                                       {"a_alignment=24", "power of two"},
                                       {"a_scale=2", "needs an integer type, not f32"},
                                       {"b_storage=image2d b_strides=8,1", "must be dense"},
                                       {"b_storage=image2d b_offset=4", "offset 4"},
                                       {"dtype=bf16 b_storage=image1d", "f32 or f16, not bf16"},
                                       {"dst=2x3x4", "dst is 2x3x4, but the inputs give 2x3x5"},
                                       {"dst_strides=0,5,1", "must not overlap"},
                                       {"dst_strides=15,4,1", "must not overlap"},
                                       {"dst_constant=1", "cannot be constant"}});
}

TEST(ProblemTest, RefusesBadGemmShapes) {
  ExpectRefused("gemm", {{"a=2x3", "the input b is missing"},
                         {"a=3 b=3x4", "a is 3, but must have rank 2 to 8"},
                         {"a=2x3 b=4x5", "inner dimensions, 3 and 4"},
                         {"a=2x2x3 b=3x3x4", "batch shapes 2 and 3 do not broadcast"},
                         {"a=2x3 b=3x4 c=3x4", "c: shape 3x4 does not broadcast to 2x4"},
                         {"a=2x3 b=3x4 bias=1x4", "vector of 4"},
                         {"a=2x3 b=3x4 a_as_3d=1", "rank 3"},
                         {"a=2x2x3 b=3x4 a_as_3d=1 transpose_a=1", "excludes"},
                         {"a=4x3 b=3x4 dst_depth=3", "divisor of m, 4"},
                         {"a=4x3 b=3x4 dst_depth=-1", "dst_depth=-1"},
                         {"a=1x1x1x1x1x1x4x3 b=3x4 dst_depth=2", "dst: rank 9"},
                         {"a=2147418112x1 b=1x1", "must be below 2147418112"},
                         {"a=65536x65536x1 b=1x1 a_as_3d=1", "m is 4294967296"},
                         {"a=65536x1x1x1 b=65536x1x1", "the batch count is 4294967296"},
                         {"a=2000000000x1 b=1x2000000000", "dst: the size"}});
}

TEST(ProblemTest, RefusesBadFloatAttributes) {
  ExpectRefused("gemm a=2x3 b=3x4",
                {{"dtype=s8", "a is s8, but must be f32, f16 or bf16"},
                 {"b_dtype=f16", "b is f16, but must be f32 like a"},
                 {"dst_dtype=f16", "dst is f16"},
                 {"beta=0.5", "beta=0.5 needs the input c"},
                 {"alpha=nan", "must be finite"},
                 {"dtype=f16 precision=tf32", "only to f32"},
                 {"precision=f16_accumulate", "only to f16"},
                 {"activation=relu activation_alpha=6", "only to clamp and leaky_relu"},
                 {"activation=leaky_relu activation_beta=1", "only to clamp"},
                 {"activation=leaky_relu activation_alpha=inf", "must be finite"},
                 {"activation=clamp activation_alpha=6 activation_beta=0", "not 6 and 0"},
                 {"activation=clamp activation_beta=nan", "not -inf and nan"}});
}

TEST(ProblemTest, RefusesBadQuantization) {
  ExpectRefused("quantized_gemm a=2x3 b=3x4",
                {{"dtype=f32", "must be u8 or s8"},
                 {"b_dtype=s16", "b is s16"},
                 {"dst_dtype=f32", "must be s32, u8, s8 or s16"},
                 {"a_scale=0", "a: scale 0 must be positive and finite"},
                 {"b_scale=1,1,-1,1", "scale -1"},
                 {"a_scale=inf", "scale inf"},
                 {"a_scale=nan", "scale nan"},
                 {"a_zero_point=128", "zero point 128 is outside the range of s8"},
                 {"dtype=u8 b_zero_point=-1", "range of u8"},
                 {"a_scale=1,2", "a has 2 scales"},
                 {"b_scale=1,2", "must have 1 or 4"},
                 {"bias=4 bias_dtype=s8", "bias is s8, but must be s32"},
                 {"bias=4 bias_zero_point=1", "bias has zero point 1"},
                 {"bias=4 bias_scale=2 a_scale=0.5", "that of the sum, 0.5"},
                 {"dst_scale=2", "dst has scale 2"},
                 {"min=0", "dst is s32"}});
  ExpectRefused("quantized_gemm a=2x3 b=3x4 dst_dtype=u8",
                {{"dst_scale=1,2,3,4", "dst has 4 scales"},
                 {"a_scale=1e30 b_scale=1e30 dst_scale=1e30", "not finite in f32"},
                 {"rule=fixed_point b_scale=1,1,1073741824,1", "left shift of 31"},
                 {"shift=3", "only to rule=integer_scale"},
                 {"rule=integer_scale shift=32", "shift=32 must be from 0 to 31"},
                 {"rule=integer_scale multiplier=2147483648", "multiplier=2147483648"},
                 {"rule=integer_scale offset=-2147483649", "offset=-2147483649"},
                 {"min=-2147483649", "min=-2147483649"},
                 {"max=2147483648", "max=2147483648"},
                 {"min=5 max=4", "must not be above"},
                 {"max=-1", "leave no value"}});
}

TEST(ProblemTest, RefusesBadMatMulAndFullyConnected) {
  ExpectRefused("matmul", {{"a=scalar b=3", "rank 1 to 8"},
                           {"a=2x3 b=3 transpose_b=1", "b is a vector"},
                           {"a=3 b=3 dtype=s32", "a is s32"},
                           {"a=3 b=3 rule=fixed_point", "only to u8 and s8"},
                           {"a=3 b=3 dtype=u8 activation=relu", "only to floats"},
                           {"a=3 b=3 dtype=u8 precision=tf32", "only to f32"}});
  ExpectRefused("fully_connected", {{"src=6 weights=4x6", "src is 6"},
                                    {"src=1x6 weights=4x2x3", "must have rank 2"},
                                    {"src=1x2x3 weights=6x4", "inner dimensions, 6 and 4"},
                                    {"src=1x6 weights=4x6 bias=6", "vector of 4"}});
}

TEST(ProblemTest, RefusesBadOutputStagesAndPacks) {
  ExpectRefused("output_stage", {{"src=scalar", "rank 1"},
                                 {"src=65536x65536x2", "row count"},
                                 {"src=2x3 src_dtype=s16", "must be s32"},
                                 {"src=2x3 dtype=s32", "dst is s32"},
                                 {"src=2x3 src_zero_point=1", "zero point 1"},
                                 {"src=2x3 src_scale=1,2", "1 or 3"},
                                 {"src=2x3 bias=2", "vector of 3"},
                                 {"src=2x3 src_scale=1e30 dst_scale=1e-30", "not finite"}});
  ExpectRefused("pack_lhs", {{"src=4", "rank 2"},
                             {"src=4x4 m0=0", "m0=0 must be from 1 to 16"},
                             {"src=4x4 v0=17", "v0=17"},
                             {"src=4x4 k0=5", "k0=5"},
                             {"src=4x4 k0=32", "k0=32"},
                             {"src=4x4 dtype=s32", "src is s32"},
                             {"src=4x4 dst_dtype=f16", "like src"},
                             {"src=1x1073741824", "dst: a dimension is 4294967296"}});
  ExpectRefused("pack_rhs src=4x4", {{"n0=17", "n0=17"}, {"h0=-1", "h0=-1"}});
}

TEST(ProblemTest, RefusesBadConvolutions) {
  ExpectRefused("conv2d src=1x5x5x2 weights=4x3x3x2",
                {{"dtype=s32", "must be f32, f16, bf16, s8 or u8"},
                 {"groups=0", "groups=0"},
                 {"groups=3", "groups=3 must divide the input channels, 2"},
                 {"groups=2", "channels for each group in layout nhwc, 1 and 2"},
                 {"rule=fixed_point", "only to u8 and s8"},
                 {"dtype=s8 activation=relu", "only to floats"},
                 {"dtype=u8 fast_methods=1", "fast_methods applies only to floats"},
                 {"dtype=s8 weights_scale=1,2", "1 or 4"},
                 {"dtype=s8 weights_dtype=f32", "must be u8 or s8"},
                 {"weights_dtype=f16", "like src"},
                 {"layout=nchw", "channels in layout nchw, 5 and 3"},
                 {"bias=2", "vector of 4"},
                 {"stride=1,0", "stride=0"},
                 {"stride=2147418112", "to 2147418111"},
                 {"dilation=0", "dilation=0"},
                 {"dilation=1,3", "width is 7 with dilation"},
                 {"pad=0,0,-1,0", "pad=-1"},
                 {"pad=9223372036854775807", "pad=9223372036854775807"},
                 {"pad=1073741824", "the padded height"},
                 {"pad=40000", "output pixels"},
                 {"precision=f16_accumulate", "only to f16"},
                 {"activation_alpha=1", "only to clamp"}});
  ExpectRefused("conv2d", {{"src=5x5x2 weights=4x3x3x2", "rank 4"},
                           {"src=1x5x5x2 weights=4x0x3x2", "height is 0"},
                           {"src=1x5x5x2 weights=4x3x8x2 pad=1",
                            "width is 8 with dilation, which is larger than the padded input's, 7"},
                           {"src=1x0x5x2 weights=4x1x1x2", "the padded input's, 0"},
                           {"src=1x1x1x1 weights=1x2000000000x1x1 dilation=2000000000",
                            "larger than the padded"},
                           {"src=1x2x2x1073741824 weights=1x2x2x1073741824", "in a filter"}});
  ExpectRefused("conv2d src=1x5x5x4 groups=2", {{"weights=3x3x3x2", "the output channels, 3"}});
  ExpectRefused("conv2d src=1x3x3x4 weights=4x1x1x4",
                {{"residual=4", "must be 1x3x3x4"},
                 {"residual=1x3x3x4 residual_dtype=f16", "must be f32"},
                 {"residual=1x3x3x4 dtype=s8", "only to floats"}});
  ExpectRefused(
      "depthwise_conv2d src=1x5x5x2",
      {{"weights=1x3x3x4", "weights must be 1x3x3x2"},
       {"weights=4x3x3x1 depth_multiplier=2", "weights must be 1x3x3x4"},
       {"weights=1x3x3x2 depth_multiplier=0", "depth_multiplier=0"},
       {"weights=1x3x3x2 depth_multiplier=9223372036854775807", "depth_multiplier="},
       {"weights=1x3x3x2 stride=0", "stride=0"},
       {"weights=1x3x3x2 depth_multiplier=2000000000", "weights must be 1x3x3x4000000000"},
       {"weights=1x6x3x2", "larger than the padded input's, 5"},
       {"weights=1x3x3x2 dtype=s8 weights_scale=1,2,3", "1 or 2"}});
  ExpectRefused("transposed_conv2d src=1x2x2x2 weights=4x3x3x2",
                {{"stride=0", "stride=0"},
                 {"stride=65 dilation=2", "stride=65 must be at most 64"},
                 {"stride=2 output_padding=0,2", "output_padding=2"},
                 {"output_padding=-1", "output_padding=-1"},
                 {"pad=2", "leaves nothing"},
                 {"dilation=2000000000", "the uncropped height"},
                 {"groups=4", "groups=4 must divide"}});
  ExpectRefused("transposed_conv2d",
                {{"src=1x0x2x2 weights=4x3x3x2", "src's height is 0"},
                 {"src=1x2x2x2 weights=4x3x0x2", "the kernel's width is 0"},
                 {"src=1x1000x1000x1 weights=1x1x1x1 stride=64", "output pixels"}});
  ExpectRefused("conv3d src=1x2x5x5x2", {{"weights=4x3x3x2", "rank 5"},
                                         {"weights=4x3x3x3x2", "depth is 3"},
                                         {"weights=4x0x3x3x2", "depth is 0"},
                                         {"weights=3x1x3x3x1 groups=2", "groups=2 must divide"},
                                         {"weights=4x1x3x3x2 pad=1000", "output pixels"},
                                         {"weights=4x1x3x3x2 stride=1,1", "1 or 3 numbers"},
                                         {"weights=4x1x3x3x2 stride=0,1,1", "stride=0"}});
}

}  // namespace
}  // namespace tessera
