#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/generate/builder/fixed_cases.h"
#include "conformance/generate/builder/kernel_configs.h"
#include "conformance/suites/convolution_sweeps.h"
#include "conformance/suites/families.h"
#include "conformance/suites/quantization_scales.h"

namespace tessera::conformance {
namespace {

Lines Types(const SuiteBuilder& suite) {
  Lines types = {"dtype=f16",
                 "dtype=u8 src_zero_point=120 weights_zero_point=131",
                 "dtype=f32",
                 "dtype=s8 src_zero_point=-9",
                 "dtype=f32 precision=tf32",
                 "dtype=u8 weights_dtype=s8 src_zero_point=135",
                 "dtype=f16 precision=f16_accumulate"};
  if (suite.full())
    types.insert(types.end(),
                 {"dtype=f32 weights_storage=image2d", "dtype=f16 weights_storage=image2d"});
  return types;
}

Lines AllFamilies() { return {std::begin(kGeneralMethods), std::end(kGeneralMethods)}; }

// For the operators that share conv2d's methods, whose other families its suite has swept.
Lines MatrixUnitFamilies() {
  return {"implicit_gemm.matrix_portable", "implicit_gemm.mma", "implicit_gemm.wgmma"};
}

// Completes an 8-bit line with a bias, a u8 dst and a scale for each output channel.
std::string PerChannel(absl::string_view words, int64_t terms, int64_t channels) {
  return absl::StrCat(words, " bias=", channels, " dst_dtype=u8 dst_zero_point=125 ",
                      ScaleWords("src", "weights", terms, channels, /*ties=*/false));
}

std::string AllImages(absl::string_view words) {
  return absl::StrCat(words, " src_storage=image1d weights_storage=image2d dst_storage=image2d");
}

void AddResidualCases(FixedCases& cases) {
  for (const char* method : {"direct", "indirect", "implicit_gemm", "im2col", "winograd", "fft"}) {
    cases.AddAsWritten(
        {absl::StrCat("dtype=f32 src=2x7x6x5 weights=9x3x3x5 pad=1 bias=9 residual=2x7x6x9 "
                      "activation=relu variant=",
                      method)});
  }
  cases.Add(
      {"dtype=f16 src=2x14x14x64 weights=128x1x1x64 bias=128 residual=2x14x14x128 "
       "activation=relu"});
  cases.AddIfFull({"dtype=f16 layout=nchw src=2x6x7x5 weights=10x3x3x2 groups=2 residual=2x10x5x4"},
                  Placement::kScattered);
  cases.AddIfFull({
      // One pixel, one channel, no terms, and a broadcast.
      "dtype=f32 src=1x3x3x8 weights=12x3x3x8 residual=1x1x1x12",
      "dtype=f32 src=2x5x4x8 weights=1x3x3x8 residual=2x3x2x1",
      "dtype=f32 src=1x5x5x0 weights=8x3x3x0 residual=1x3x3x8",
      "dtype=f16 src=2x5x4x8 weights=8x1x1x8 residual=2x5x4x8 residual_strides=8,0,0,1",
      "dtype=f32 src=2x5x4x8 weights=6x3x3x8 pad=1 residual=2x5x4x6 residual_storage=image2d",
      "dtype=f32 precision=tf32 src=2x9x9x32 weights=40x3x3x32 pad=1 residual=2x9x9x40",
      // Sampled.
      "dtype=f16 src=8x56x56x64 weights=256x1x1x64 bias=256 residual=8x56x56x256 activation=relu",
  });
}

}  // namespace

void AddCases(const Conv2d& /*op*/, SuiteBuilder& suite) {
  Lines problems = {"conv2d src=32x28x28x128 weights=128x3x3x128 pad=1"};
  if (suite.full()) {
    problems.insert(problems.end(), {"conv2d src=8x224x224x3 weights=64x7x7x3 stride=2 pad=3",
                                     "conv2d src=1x7x7x512 weights=512x3x3x512 pad=1",
                                     "conv2d src=32x56x56x64 weights=256x1x1x64",
                                     "conv2d src=32x28x28x256 weights=256x3x3x8 pad=1 groups=32",
                                     "conv2d src=1x2x2x512 weights=1024x1x1x512"});
  }
  SweepVariants(ConvolutionKind::k2d,
                {.problems = problems,
                 .types = Types(suite),
                 // An im2col matrix goes to a plain product, which has a suite of its own.
                 .families = suite.full() ? AllFamilies() : Lines{"implicit_gemm"}},
                suite);
  SweepGeometries(ConvolutionKind::k2d, suite);
  SweepImages(ConvolutionKind::k2d, suite);
  AddWinogradConv2dCases(suite);
  AddFftConv2dCases(suite);

  FixedCases cases("conv2d", suite, kGeneralMethods);
  cases.Add({
      // These two have broken other libraries.
      "dtype=f32 src=1x35x35x48 weights=64x5x5x48 pad=2",
      "dtype=f32 src=1x17x17x48 weights=64x1x7x48 pad=0,3,0,3",
      // A first layer.
      "dtype=f16 src=2x31x29x3 weights=64x7x7x3 stride=2 pad=3 weights_constant=1",
      // Pointwise: a plain product, unless it is strided or padded.
      "dtype=f16 src=2x9x7x40 weights=24x1x1x40 bias=24 activation=hard_swish",
      "dtype=f16 src=2x9x7x40 weights=24x1x1x40 stride=2",
      // 1D, in groups.
      "dtype=f32 layout=nchw src=2x12x1x50 weights=8x6x1x5 groups=2 stride=1,2 pad=0,4,0,1",
      // Padding is the zero point, here at the end of its range.
      "dtype=u8 src=1x6x7x8 weights=12x3x3x8 pad=2 src_zero_point=255 weights_zero_point=3",
      // Empty dimensions.
      "dtype=f32 src=0x5x5x4 weights=8x3x3x4",
      "dtype=f16 src=1x5x5x4 weights=0x3x3x4",
      "dtype=f32 src=1x5x5x0 weights=8x3x3x0 bias=8",
      "dtype=s8 src=1x0x5x4 weights=8x2x3x4 pad=1 bias=8 src_zero_point=7",
  });
  cases.Add({"dtype=f16 src=2x7x6x5 weights=9x3x2x5 bias=9 pad=1"}, Placement::kScattered);
  AddResidualCases(cases);
  cases.AddAsWritten({
      // im2col with and without col2im.
      PerChannel("dtype=s8 src=2x7x6x10 weights=6x3x2x5 groups=2 pad=1,0,2,1 src_zero_point=-9 "
                 "weights_zero_point=2 variant=im2col",
                 30, 6),
      "dtype=f16 layout=nchw src=2x5x7x6 weights=9x5x3x2 stride=2,1 pad=1 bias=9 variant=im2col",
      // Channels are added so that matrix units can load runs of them.
      "dtype=s8 src=2x9x8x3 weights=16x3x3x3 pad=1 src_zero_point=-9 weights_zero_point=2 "
      "variant=implicit_gemm.matrix_portable:m=32,n=16,k=32,warps_m=1,warps_n=1,repack=4",
      // Mixed routes, and an image whose last pixel is partly filled.
      AllImages("dtype=f16 src=2x9x8x3 weights=12x3x3x3 pad=1 bias=12 bias_storage=image1d"),
  });
  cases.AddIfFull({
      "dtype=f16 src=1x35x35x48 weights=64x5x5x48 pad=2 bias=64",
      "dtype=f32 src=1x17x17x48 weights=64x7x1x48 pad=3,0,3,0",
      "dtype=f16 src=2x9x7x40 weights=24x1x1x40 pad=1",
      "dtype=f32 layout=nchw src=2x3x31x29 weights=16x3x7x7 stride=2 pad=3",
      "dtype=f32 layout=nchw src=2x40x8x7 weights=24x40x1x1 bias=24",
      // The kernel covers the input, or overhangs it; whole windows lie in the padding.
      "dtype=f32 src=3x4x5x8 weights=12x4x5x8",
      "dtype=f32 src=3x2x2x8 weights=12x5x5x8 pad=2",
      "dtype=f32 src=1x6x7x8 weights=12x2x2x8 pad=3",
      "dtype=f32 src=1x13x13x8 weights=12x3x3x8 pad=12 dilation=12",
      "dtype=f32 src=1x9x9x8 weights=12x3x3x8 weights_storage=image1d",
      "dtype=f16 layout=nchw src=1x7x9x9 weights=12x7x3x3 weights_storage=image2d",
      // Narrow groups, wide ones, and one channel in each.
      "dtype=f16 src=2x9x9x64 weights=64x3x3x8 groups=8 pad=1",
      "dtype=f16 src=2x9x9x128 weights=96x3x3x64 groups=2 pad=1",
      "dtype=f32 src=2x9x9x12 weights=12x3x3x1 groups=12 pad=1",
      // Sums that are too long for one accumulator.
      "dtype=f32 src=1x3x4x30001 weights=3x3x3x30001",
      "dtype=u8 src=1x3x4x20000 weights=5x3x3x20000 bias=5 src_zero_point=3 dst_dtype=s16 "
      "dst_scale=5e5",
      // Sampled, and offsets past 2^31.
      "dtype=f16 src=4x56x56x64 weights=64x3x3x64 pad=1 weights_constant=1",
      "dtype=s8 src=3x5x5x16 weights=16x3x3x16 pad=1 src_strides=1100000000,80,16,1",
  });
  cases.AddIfFull({"dtype=f32 layout=nchw src=2x5x7x6 weights=9x5x3x2 pad=1"},
                  Placement::kUnaligned);
  if (!suite.full()) return;
  cases.AddAsWritten({
      AllImages("dtype=f32 src=2x9x8x18 weights=12x3x3x6 groups=3 pad=1"),
      "dtype=f32 src=2x9x8x6 weights=12x3x3x6 pad=1 dst_storage=image1d variant=indirect",
      "dtype=f16 src=2x9x8x8 weights=12x3x3x8 pad=1 src_storage=image2d variant=implicit_gemm",
      "dtype=f32 layout=nchw src=2x5x7x6 weights=9x5x3x2 pad=1 src_storage=image2d",
  });
}

void AddCases(const DepthwiseConv2d& /*op*/, SuiteBuilder& suite) {
  SweepVariants(ConvolutionKind::kDepthwise,
                {.problems = {"depthwise_conv2d src=32x56x56x144 weights=1x3x3x144 pad=1",
                              "depthwise_conv2d src=32x56x56x96 weights=1x7x7x96 pad=3"},
                 .types = Types(suite),
                 .families = MatrixUnitFamilies()},
                suite);
  SweepGeometries(ConvolutionKind::kDepthwise, suite);
  if (suite.full()) SweepImages(ConvolutionKind::kDepthwise, suite);

  FixedCases cases("depthwise_conv2d", suite, kGeneralMethods);
  cases.Add({
      // Sampled.
      "dtype=f16 src=2x96x96x32 weights=1x3x3x32 pad=1 bias=32 activation=hard_swish",
      PerChannel("dtype=s8 src=2x9x8x6 weights=1x3x3x12 depth_multiplier=2 stride=2 pad=0,0,1,1 "
                 "src_zero_point=-9",
                 9, 12),
      "dtype=f16 src=2x9x8x12 weights=1x3x3x12 pad=1 residual=2x9x8x12 activation=relu",
      "dtype=f32 src=0x5x5x4 weights=1x3x3x4",
      "dtype=f32 src=1x5x5x0 weights=1x3x3x0",
  });
  cases.AddAsWritten({
      "dtype=f32 layout=nchw src=2x5x1x40 weights=5x1x1x4 pad=0,3,0,0 variant=indirect",
      "dtype=f32 src=2x7x6x3 weights=1x3x2x6 depth_multiplier=2 pad=1 variant=im2col",
      AllImages("dtype=f32 src=2x9x8x12 weights=1x3x3x12 pad=1"),
  });
  cases.AddIfFull({
      "dtype=f16 src=2x14x14x96 weights=1x7x7x96 pad=3 bias=96",
      "dtype=f32 src=2x15x14x24 weights=1x5x5x24 stride=2 pad=2",
      "dtype=f16 src=2x9x9x1 weights=1x3x3x8 depth_multiplier=8",
      "dtype=u8 layout=nchw src=2x5x9x8 weights=15x1x3x3 depth_multiplier=3 pad=1 src_zero_point=7",
  });
  cases.AddIfFull({"dtype=f16 src=2x7x6x5 weights=1x3x2x5 bias=5 pad=1"}, Placement::kScattered);
}

void AddCases(const TransposedConv2d& /*op*/, SuiteBuilder& suite) {
  SweepVariants(
      ConvolutionKind::kTransposed,
      {.problems = {"transposed_conv2d src=8x28x28x128 weights=128x4x4x128 stride=2 pad=1"},
       .types = Types(suite),
       .problems_for_all_targets = 0,
       .families = MatrixUnitFamilies()},
      suite);
  SweepGeometries(ConvolutionKind::kTransposed, suite);
  if (suite.full()) SweepImages(ConvolutionKind::kTransposed, suite);

  FixedCases cases("transposed_conv2d", suite, kGeneralMethods);
  cases.Add({
      "dtype=f16 src=2x7x6x16 weights=8x2x2x16 stride=2 bias=8 activation=relu",
      "dtype=f32 src=2x4x3x8 weights=6x3x1x8 stride=2 residual=2x9x5x6 activation=relu",
      "dtype=f32 src=0x5x5x4 weights=8x3x3x4 stride=2",
  });
  cases.AddAsWritten({
      PerChannel("dtype=s8 src=2x5x6x8 weights=12x4x4x4 groups=2 stride=2 pad=1 src_zero_point=-9 "
                 "variant=indirect",
                 16, 12),
      "dtype=f32 layout=nchw src=2x5x1x9 weights=7x5x1x4 stride=1,2 pad=0,1,0,1 variant=im2col",
      // Each phase sees a selection of a 2D image's rows.
      AllImages("dtype=f32 src=2x5x6x8 weights=12x4x4x8 stride=2 pad=1"),
  });
  cases.AddIfFull({
      "dtype=f32 src=2x7x6x8 weights=12x3x3x8 stride=2 pad=1 output_padding=1",
      // Some outputs meet no tap.
      "dtype=f16 src=2x4x5x8 weights=12x2x1x8 stride=3,2 output_padding=2,1 bias=12",
      "dtype=f32 src=2x4x5x8 weights=12x3x3x8 stride=2 dilation=2 bias=12",
      // Padding crops more than the kernel adds.
      "dtype=f32 src=1x9x9x8 weights=12x2x2x8 stride=2 pad=5,4,3,6",
      "dtype=f32 src=3x1x1x20 weights=12x4x4x20",
      "dtype=f16 src=1x5x5x6 weights=6x16x16x1 groups=6 stride=8 pad=4",
      "dtype=f32 src=1x3x3x0 weights=8x3x3x0 stride=2 bias=8",
      // Sampled.
      "dtype=f16 src=4x28x28x64 weights=64x4x4x64 stride=2 pad=1 weights_constant=1",
  });
  cases.AddIfFull({"dtype=f16 src=2x4x3x5 weights=9x3x2x5 stride=2 bias=9"}, Placement::kScattered);
}

void AddCases(const Conv3d& /*op*/, SuiteBuilder& suite) {
  SweepVariants(ConvolutionKind::k3d,
                {.problems = {"conv3d src=8x8x28x28x128 weights=128x3x3x3x128 pad=1"},
                 .types = Types(suite),
                 .problems_for_all_targets = 0,
                 .families = MatrixUnitFamilies()},
                suite);
  SweepGeometries(ConvolutionKind::k3d, suite);
  if (suite.full()) SweepImages(ConvolutionKind::k3d, suite);

  FixedCases cases("conv3d", suite, kGeneralMethods);
  cases.Add({
      PerChannel("dtype=s8 src=2x4x5x6x8 weights=12x3x3x3x4 groups=2 pad=1 src_zero_point=-9", 108,
                 12),
      "dtype=f16 src=2x4x5x6x8 weights=12x2x3x3x8 bias=12 residual=2x3x3x4x12 activation=relu",
      "dtype=f32 src=0x3x5x5x4 weights=8x3x3x3x4",
  });
  cases.AddAsWritten({
      "dtype=f16 src=2x4x5x6x5 weights=7x2x3x2x5 stride=2,1,2 pad=1,0,1,0,2,0 variant=indirect",
      "dtype=f32 layout=ncdhw src=2x5x4x5x6 weights=7x5x2x3x2 dilation=2,1,2 pad=1 variant=im2col",
      AllImages("dtype=f32 src=2x4x5x6x8 weights=12x3x2x3x8 pad=1"),
  });
  cases.AddIfFull({
      // A first layer, a pointwise one, and one along the depth alone.
      "dtype=f16 src=1x8x17x15x3 weights=32x3x7x7x3 stride=1,2,2 pad=1,3,3,1,3,3 bias=32",
      "dtype=f32 layout=ncdhw src=2x24x3x4x5 weights=16x24x1x1x1 activation=gelu",
      "dtype=f16 src=2x8x5x5x32 weights=32x3x1x1x32 pad=1,0,0,1,0,0",
      "dtype=f32 src=2x4x5x6x12 weights=12x3x3x3x1 groups=12 pad=1",
      "dtype=f32 src=1x3x3x3x0 weights=8x2x2x2x0 bias=8",
      // Sampled.
      "dtype=f16 src=2x8x28x28x64 weights=64x3x3x3x64 pad=1 weights_constant=1",
  });
  cases.AddIfFull({"dtype=f16 src=2x3x4x5x5 weights=9x2x3x2x5 bias=9 pad=1"},
                  Placement::kScattered);
}

}  // namespace tessera::conformance
