#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "conformance/generate/builder/fixed_cases.h"
#include "conformance/generate/builder/kernel_configs.h"
#include "conformance/suites/families.h"
#include "conformance/suites/quantization_scales.h"

namespace tessera::conformance {
namespace {

// In these and in the epilogues, Instantiate replaces the words in braces.
Lines Transpositions() {
  return {"a={batch}{m}x{k} b={batch}{n}x{k} transpose_b=1",  //
          "a={batch}{m}x{k} b={batch}{k}x{n}",                //
          "a={batch}{k}x{m} b={batch}{k}x{n} transpose_a=1",
          "a={batch}{k}x{m} b={batch}{n}x{k} transpose_a=1 transpose_b=1"};
}

Lines TypicalProblems(absl::string_view op) {
  Lines lines;
  for (const char* shapes :
       {"a=4096x4096 b=4096x4096", "a=1x4096 b=4096x4096", "a=24x2048 b=8192x2048",
        "a=192x32768 b=192x32768", "a=200x128 b=200x128"}) {
    lines.push_back(absl::StrCat(op, " ", shapes, " transpose_b=1"));
  }
  return lines;
}

std::string Instantiate(absl::string_view line, const GemmSize& size, bool ties, bool batched) {
  const bool per_channel = absl::StrContains(line, "{channel_scales}");
  const std::string scales = ScaleWords("a", "b", size.k, per_channel ? size.n : 1, ties);
  return absl::StrReplaceAll(line, {{"{batch}", batched ? absl::StrCat(size.batch, "x") : ""},
                                    {"{m}", absl::StrCat(size.m)},
                                    {"{n}", absl::StrCat(size.n)},
                                    {"{k}", absl::StrCat(size.k)},
                                    {"{scales}", scales},
                                    {"{channel_scales}", scales}});
}

void SweepVariants(absl::string_view op, const ConfigSpace& space, const Lines& epilogues,
                   SuiteBuilder& suite) {
  const Lines transpositions = Transpositions();
  const Lines ranks = {"batched", "single"};
  OptionBalancer balancer;
  for (const KernelConfig& config : ConfigsOf(space, suite)) {
    const std::string& operands = balancer.Next(config, transpositions);
    // Some variants cannot store every type. With no rows, asking writes no kernel.
    std::string line;
    for (size_t tries = 0; tries < epilogues.size(); ++tries) {
      line =
          absl::StrCat(op, " ", config.type, " ", operands, " ", balancer.Next(config, epilogues));
      const std::string empty = Instantiate(line, {.m = 0}, /*ties=*/true, /*batched=*/false);
      if (suite.Applies(empty, config.variant)) break;
    }
    const bool batched = balancer.Next(config, ranks) == ranks[0];
    SizeRules rules = config.rules();
    // No vector runs along m, unless a is transposed.
    if (!absl::StrContains(operands, "transpose_a")) rules.m = {.first = 2};
    bool ties = false;
    for (const GemmSize& size : SizesOf(config, rules, suite)) {
      ties = !ties;
      suite.Add(Instantiate(line, size, ties, batched),
                {PlacementOf(config.alignment), config.variant});
    }
  }
}

void AddKnownGemmFailures(SuiteBuilder& suite) {
  for (const std::string& operands : Transpositions()) {
    for (const int n : {5, 7, 11, 15}) {
      suite.Add(Instantiate("gemm dtype=f32 " + operands, {.m = 4, .n = n, .k = 4}, /*ties=*/false,
                            /*batched=*/false));
    }
  }
  // The harness fills c with NaN when beta is 0.
  suite.Add("gemm dtype=f32 a=4x4 b=4x5 c=4x5 beta=0");
  suite.Add("gemm dtype=f32 a=2x3 b=3x2 c=2x2 alpha=2 beta=3", {Placement::kColumnMajor});
  // A tuned variant with unequal tile sides, reused on another shape.
  suite.Add("gemm dtype=f32 a=10x64 b=64x500 variant=local:m0=4,n0=8,m=32,n=128,k=16");
}

}  // namespace

void AddCases(const Gemm& /*op*/, SuiteBuilder& suite) {
  SweepVariants(
      "gemm",
      {.problems = TypicalProblems("gemm"),
       .types = {"dtype=f16", "dtype=f32", "dtype=bf16", "dtype=f32 precision=tf32",
                 "dtype=f16 precision=f16_accumulate"},
       .default_configs = 0,
       .full_configs = 3},
      {"", "bias={n} activation=relu", "c={batch}{m}x{n} alpha=0.5 beta=-2", "b_constant=1",
       "c={m}x{n} beta=0 alpha=-3", "bias={n} b_constant=1 bias_constant=1 activation=gelu",
       "c={m}x1 bias={n} alpha=0.3 beta=1.7 a_constant=1"},
      suite);
  AddKnownGemmFailures(suite);
  FixedCases cases("gemm", suite);
  cases.Add({// An activation with parameters.
             "dtype=f16 a=33x40 b=40x24 activation=clamp activation_alpha=-1 activation_beta=2.5",
             // Batches.
             "dtype=f32 a=5x9x12 b=12x8", "dtype=f32 a=2x1x9x12 b=3x12x8 c=2x1x1x8 beta=1",
             "dtype=f16 a=2x1x3x1x9x16 b=2x1x2x16x8",
             // Three-dimensional views, with gaps between their planes.
             "dtype=f32 a=2x3x5x12 b=12x8 a_as_3d=1 a_strides=240,72,12,1",
             "dtype=f16 a=2x15x16 b=16x8 dst_depth=3 dst_strides=192,56,8,1",
             // Images.
             "dtype=f32 a=13x22 b=22x18 b_storage=image2d",
             "dtype=f16 a=13x24 b=18x24 transpose_b=1 b_storage=image1d",
             // Long sums.
             "dtype=f32 a=24x65536 b=40x65536 transpose_b=1",
             "dtype=f16 a=24x65536 b=40x65536 transpose_b=1",
             "dtype=f16 a=1x4096 b=301x4096 transpose_b=1",
             // Empty dimensions.
             "dtype=f32 a=0x8 b=8x5", "dtype=f32 a=5x8 b=8x0", "dtype=f16 a=0x5x8 b=8x3",
             "dtype=f32 a=5x0 b=0x7", "dtype=f16 a=5x0 b=0x7 c=5x7 beta=2 bias=7"});
  cases.Add({"dtype=f16 a=2x19x23 b=2x23x21 c=2x19x21 beta=1 bias=21"}, Placement::kScattered);
  cases.Add({"dtype=f16 a=2x40x24 b=2x24x56 bias=56"}, Placement::kColumnMajor);
  // The default tier meets these functions in `unary`, which writes them the same way.
  for (const char* activation :
       {"leaky_relu activation_alpha=0.1", "logistic", "tanh", "hard_swish", "swish"}) {
    cases.AddIfFull({absl::StrCat("dtype=f32 a=33x40 b=40x24 activation=", activation)});
  }
  cases.AddIfFull({"dtype=f32 a=9x12 b=5x12x8", "dtype=f32 a=5x9x12 b=5x12x8 b_strides=0,8,1",
                   "dtype=f32 a=3x5x12 b=12x8 a_as_3d=1 dst_depth=5 bias=8",
                   "dtype=bf16 a=24x65536 b=40x65536 transpose_b=1",
                   "dtype=bf16 a=3x300x64 b=3x64x520 c=300x520 beta=1 bias=520 dst_dtype=f32",
                   "dtype=f16 a=12x512x64 b=12x512x64 transpose_b=1 dst_dtype=f32"});
  if (!suite.full()) return;
  // More slices than are added without compensation.
  for (const char* variant : {"skinny:m0=2,n0=2,k0=4,lanes=32", "local:m0=2,n0=2,m=8,n=8,k=16",
                              "matrix_portable:m=16,n=16,k=32,warps_m=1,warps_n=1"}) {
    suite.Add(absl::StrCat("gemm precision=tf32 a=2x2200001 b=3x2200001 transpose_b=1 variant=",
                           variant));
  }
}

void AddCases(const QuantizedGemm& /*op*/, SuiteBuilder& suite) {
  SweepVariants(
      "quantized_gemm",
      {.problems = TypicalProblems("quantized_gemm"),
       .types = {"dtype=s8", "dtype=u8 a_zero_point=120 b_zero_point=131",
                 "dtype=u8 b_dtype=s8 a_zero_point=135",
                 "dtype=s8 b_dtype=u8 a_zero_point=-9 b_zero_point=128"},
       .default_configs = 0,
       .full_configs = 2},
      {"", "bias={n} dst_dtype=s8 dst_zero_point=-5 {scales}",
       "bias={n} b_constant=1 dst_dtype=u8 dst_zero_point=121 rule=fixed_point {channel_scales}",
       "bias={n} b_constant=1", "dst_dtype=u8 rule=integer_scale multiplier=3 shift=9 offset=21000",
       "dst_dtype=u8 dst_zero_point=100 min=40 max=200 {channel_scales}",
       "bias={n} dst_dtype=s16 rule=fixed_point {scales}"},
      suite);
  FixedCases cases("quantized_gemm", suite);
  cases.Add({// Zero points on both sides, up to the ends of their range.
             "dtype=u8 a=9x32 b=32x16 a_zero_point=3 b_zero_point=7",
             "dtype=u8 a=9x32 b=32x16 a_zero_point=255 b_zero_point=255",
             "dtype=s8 a=9x32 b=32x16 a_zero_point=-128 b_zero_point=127",
             // Sums that pass 2^31.
             "dtype=u8 a=5x163840 b=7x163840 transpose_b=1 dst_dtype=s16 dst_scale=5e5",
             // A factor above 1 shifts left.
             "dtype=s8 a=21x16 b=16x32 dst_dtype=s16 rule=fixed_point dst_scale=0.37",
             "dtype=s8 a=2x1x9x16 b=3x16x16", "dtype=s8 a=2x3x5x16 b=16x16 a_as_3d=1 dst_depth=5",
             "dtype=s8 a=0x8 b=8x5", "dtype=u8 a=5x8 b=8x0",
             "dtype=u8 a=5x0 b=0x7 a_zero_point=3 b_zero_point=7 bias=7 dst_dtype=s8"});
  cases.AddIfFull({"dtype=u8 a=19x23 b=23x21 a_zero_point=3 b_zero_point=250 bias=21"},
                  Placement::kScattered);
  // Offsets past 2^31.
  cases.AddIfFull({"dtype=s8 a=33x64 b=48x64 transpose_b=1 a_strides=68000000,1",
                   "dtype=s8 a=33x64 b=64x48 dst_dtype=s8 dst_scale=900 dst_strides=68000000,1"});
  if (!suite.full()) return;
  // Sums past 2^31 on each main loop, and with each rule.
  for (const char* variant : {"native:m0=2,n0=2,k0=3", "reshaped:m0=2,n0=4,k0=16,dot=1",
                              "skinny:m0=1,n0=2,k0=16,lanes=32", "local:m0=2,n0=2,m=8,n=8,k=16",
                              "matrix_portable:m=16,n=16,k=128,warps_m=1,warps_n=1"}) {
    for (const char* stage :
         {"dst_dtype=s32", "dst_dtype=s16 dst_scale=5e5 rule=fixed_point",
          "dst_dtype=s16 rule=integer_scale multiplier=4000 shift=31 offset=-99"}) {
      suite.Add(
          absl::StrCat("quantized_gemm dtype=u8 a=3x163843 b=7x163843 transpose_b=1 bias=7 "
                       "a_zero_point=3 b_zero_point=250 ",
                       stage, " variant=", variant));
    }
  }
}

void AddCases(const MatMul& /*op*/, SuiteBuilder& suite) {
  FixedCases cases("matmul", suite);
  cases.Add(
      {"dtype=f32 a=37 b=37", "dtype=f32 a=1000000 b=1000000", "dtype=f32 a=37 b=3x37x13",
       "dtype=f32 a=3x13x37 b=37", "dtype=f16 a=2x1x24x40 b=3x16x40 transpose_b=1 activation=relu",
       "dtype=bf16 a=3x40x24 b=1x40x16 transpose_a=1", "dtype=f32 a=24x40 b=40x16 precision=tf32",
       "dtype=f16 a=2x40x24 b=2x56x24 transpose_b=1 dst_dtype=f32",
       "dtype=s8 a=2x9x32 b=32x16 a_zero_point=5",
       absl::StrCat(
           "dtype=u8 a=48 b=2x48x16 a_zero_point=128 b_zero_point=127 dst_dtype=u8 dst_scale=8 ",
           "dst_zero_point=128"),
       "dtype=f32 a=0 b=0", "dtype=f32 a=0x3x4 b=4", "dtype=f16 a=4 b=4x0"});
}

void AddCases(const FullyConnected& /*op*/, SuiteBuilder& suite) {
  FixedCases cases("fully_connected", suite);
  cases.Add({"dtype=f32 src=1x200 weights=101x200 bias=101 weights_constant=1 activation=relu",
             "dtype=bf16 src=19x40 weights=40x24 transpose_weights=1",
             "dtype=f16 src=5x3x2x8 weights=24x48 bias=24",
             "dtype=f32 src=5x3x2x7 weights=11x42 trained_layout=nchw",
             absl::StrCat("dtype=u8 src=5x3x2x8 weights=24x48 weights_dtype=s8 bias=24 "
                          "trained_layout=nchw weights_constant=1 src_zero_point=125 dst_dtype=u8 "
                          "dst_zero_point=130 dst_scale=4 rule=fixed_point weights_scale=",
                          ChannelScales(1, 24, /*powers_of_two=*/true)),
             "dtype=s8 src=3x48 weights=24x48", "dtype=f32 src=0x8 weights=5x8",
             "dtype=f32 src=3x0 weights=5x0 bias=5"});
  cases.AddIfFull({"dtype=f32 src=5x3x2x7 weights=11x42 bias=11"}, Placement::kScattered);
  cases.AddIfFull(
      {"dtype=f16 src=5x7x3x2 weights=42x11 layout=nchw trained_layout=nhwc "
       "transpose_weights=1 weights_constant=1"});
}

}  // namespace tessera::conformance
