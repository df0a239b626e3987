// On a CPU the heuristic gives each row one work-item, so most cases force more. Some hold the
// row's elements in registers, and some read them again.

#include "conformance/generate/builder/case_table.h"
#include "conformance/suites/families.h"

namespace tessera::conformance {
namespace {

using enum DataType;
using enum Placement;

}  // namespace

void AddCases(const Softmax& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=7x4|7x100|3x1000 variant=normalize:lanes=8,width=4,held=1",
                     "src=5x3|5x131|2x4101 variant=normalize:lanes=2,width=1,held=0",
                     "src=3x21x8|2x50x8 axis=1 log=1 variant=normalize:lanes=4,width=4,held=1",
                     "src=70x6 axis=0 beta=0.3 variant=normalize:lanes=16,width=2,held=0",
                     {"src=2x3x2x5x2x3 axis=3 beta=2.5 log=1", kUnaligned},
                     "src=9x1|0x5|5x0",
                     "src=1003 variant=normalize:lanes=128,width=8,held=1"},
            .full_rows = {"src=3x50257", "src=3000x256"},
            .typical = {"src=70x1024", "src=4x300x64 axis=1", "src=9x32000 log=1"},
            .types = Floats()},
           suite);
  AddTable(
      op,
      {.rows = {"src=33x16 variant=normalize:lanes=2,width=4,held=1", "src=11x9 axis=0 beta=0.7"},
       .typical = {"src=70x32"},
       .types = {kU8, kS8},
       .value_ranges = {{"src", {-4, 4.2}}, {"dst", {0, 1}}}},
      suite);
  AddTable(op,
           {.rows = {"dtype=s8 src=9x21 log=1"},
            .value_ranges = {{"src", {-4, 4.2}}, {"dst", {-12, 0}}}},
           suite);
}

void AddCases(const LayerNorm& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=7x8|7x96|3x1000 scale=8|96|1000 bias=8|96|1000 with_statistics=1 "
                     "variant=normalize:lanes=8,width=4,held=1",
                     "src=5x3|5x131|2x4101 scale=3|131|4101 scale_dtype=f32 "
                     "variant=normalize:lanes=2,width=1,held=0",
                     "src=3x21x8 axes=1 bias=21x1 with_statistics=1 epsilon=0.1 "
                     "variant=normalize:lanes=4,width=4,held=1",
                     "src=9x64 scale=64 bias=9x1 variant=normalize:lanes=4,width=8,held=0",
                     {"src=4x3x5x7 axes=0,2,3", kUnaligned},
                     "src=2x3x2x3x2x4 axes=-2,-1 scale=2x4 bias=scalar",
                     "src=9x1|9x3|0x5|5x0"},
            .full_rows = {"dtype=f32 src=3000x256 scale=256 with_statistics=1",
                          "dtype=f32 src=9x40 epsilon=0 with_statistics=1",
                          "dtype=u8 src=9x40 dst_dtype=f32"},
            .typical = {"src=70x768 scale=768 bias=768", "src=4x300x64 axes=1 with_statistics=1",
                        "src=9x20000"},
            .value_ranges = {{"src", {-3, 5}}, {"dst", {-6, 6.2}}}},
           suite);
}

void AddCases(const RmsNorm& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=7x16|3x1008 scale=16|1008 variant=normalize:lanes=16,width=8,held=1",
                     "src=5x3|2x4101|0x3 epsilon=0.01 variant=normalize:lanes=2,width=1,held=0",
                     {"src=3x5x7 axes=0,2 scale=3x1x7 scale_dtype=f32", kScattered}},
            .full_rows = {"dtype=bf16 src=9x40 epsilon=0"},
            .typical = {"src=70x4096 scale=4096"}},
           suite);
}

void AddCases(const L2Norm& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=7x12|3x500 epsilon=0.001 variant=normalize:lanes=4,width=4,held=1",
                     "src=2x19x3x4 axes=1 epsilon=0 variant=normalize:lanes=8,width=4,held=0",
                     {"src=5x7|0x7 axes=0,1 epsilon=100", kUnaligned}},
            .full_rows = {"dtype=f32 src=9x40 epsilon=0"},
            .typical = {"src=70x512", "src=2x256x10x12 axes=1"}},
           suite);
}

void AddCases(const InstanceNorm& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows =
           {"src=2x5x7x8|2x20x21x8 scale=8 bias=8 variant=normalize:lanes=16,width=4,held=0",
            "src=2x3x6x8 layout=nchw scale=3 variant=normalize:lanes=4,width=4,held=1",
            "src=2x9x12|0x9x12 groups=3 scale=12 bias=12 variant=normalize:lanes=2,width=2,held=1",
            {"src=2x6x3x4x5 layout=nchw groups=2|1 bias=6 epsilon=0.1", kUnaligned}},
       .typical = {"src=2x28x28x64 scale=64 bias=64",
                   "src=2x64x28x28 layout=nchw groups=8 scale=64 bias=64",
                   "src=2x16x16x320 groups=32"}},
      suite);
}

void AddCases(const BatchNorm& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=2x5x7x16|0x5x7x16 mean=16 variance=16 scale=16 bias=16",
                     "src=2x3x6x8 layout=nchw mean=3 variance=3 scale=3 scale_dtype=f32 "
                     "activation=relu variant=elementwise:width=8",
                     {"src=9x7 mean=7 variance=7 bias=7 epsilon=0.1 activation=clamp "
                      "activation_alpha=-1 activation_beta=2",
                      kUnaligned},
                     "src=2x5x3x2x3x2 layout=nchw mean=5 variance=5 activation=swish "
                     "variant=elementwise:width=1"},
            .typical = {"src=2x14x14x64 mean=64 variance=64 scale=64 bias=64",
                        "src=2x9x28x28 layout=nchw mean=9 variance=9"}},
           suite);
}

void AddCases(const FoldBatchNorm& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows = {"src=8x3x3x4 layer_bias=8 mean=8 variance=8 scale=8 bias=8",
                "src=1x3x3x19 axis=-1 mean=19 variance=19 epsilon=0.01 variant=elementwise:width=4",
                {"src=5x7|5x0 layer_bias=5 mean=5 variance=5 scale=5", kUnaligned}},
       .typical = {"src=64x3x3x32 mean=64 variance=64 scale=64 bias=64"}},
      suite);
}

void AddCases(const ChannelNorm& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=2x5x7x3|0x5x7x3 mean=3 deviation=3",
                     "src=2x3x6x8 layout=nchw mean=3 deviation=3 variant=elementwise:width=16",
                     {"src=9x7 mean=7 deviation=7", kUnaligned},
                     "src=2x3x8x8 layout=nchw mean=3 deviation=3",
                     "src=5x5x32 mean=32 deviation=32 variant=elementwise:width=32"},
            .typical = {"src=1x3x64x64 layout=nchw mean=3 deviation=3"},
            .value_ranges = {{"src", {-3, 5}}, {"dst", {-8, 9}}}},
           suite);
}

void AddCases(const LocalResponseNorm& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=2x3x4x16|1x2x3x8|0x3x4x16 alpha=0.7",
                     "src=2x7x3x8 layout=nchw size=4 alpha=2 beta=0.5 offset=2 "
                     "variant=window:width=4,rows=2,unroll=1",
                     "src=2x5x9x4 region=row size=3 alpha=1 beta=-0.3 "
                     "variant=window:width=4,rows=4,unroll=0",
                     {"src=1x2x6x7 layout=nchw region=square size=3|9 alpha=1.5 "
                      "variant=window:width=1,rows=1,unroll=0",
                      kUnaligned},
                     "src=5x3 size=7"},
            .typical = {"src=2x13x13x96 alpha=0.5",
                        "src=2x9x12x16 layout=nchw region=square size=3 alpha=0.5"}},
           suite);
}

}  // namespace tessera::conformance
