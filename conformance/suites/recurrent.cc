// A case builds several programs, so each row of the default tier turns on many options at once.

#include "conformance/generate/builder/case_table.h"
#include "conformance/suites/families.h"
#include "conformance/suites/quantization_scales.h"

namespace tessera::conformance {
namespace {

using enum DataType;
using enum Placement;

ValueRanges UsualSpans() {
  return {{"src", {-2, 2.1}},
          {"weights", {-0.4, 0.42}},
          {"recurrence", {-0.26, 0.25}},
          {"projection", {-0.13, 0.14}},
          {"bias", {-2, 2}},
          {"hidden", {-1, 1.05}},
          {"dst", {-1, 1.05}},
          {"last_hidden", {-1, 1.05}},
          {"cell", {-8, 8}},
          {"last_cell", {-8, 8}}};
}

}  // namespace

void AddCases(const Rnn& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows =
           {"src=4x3x9|1x3x9|0x3x9 weights=7x9 recurrence=7x7 bias=7 hidden=3x7 lengths=3",
            "src=5x4x16 weights=16x16 recurrence=16x16 activation=relu reverse=1",
            "dtype=s8 src=3x5x16 weights=8x16 recurrence=8x8 weights_dtype=u8 bias=8 hidden=5x8"},
       .full_rows = {"src=3x2x5 weights=33x5 recurrence=33x33 activation=logistic "
                     "weights_constant=1 recurrence_constant=1",
                     "src=3x0x5 weights=4x5 recurrence=4x4",
                     "dtype=f32 src=40x2x8 weights=8x8 recurrence=8x8 bias=8"},
       .typical = {"src=6x33x100 weights=128x100 recurrence=128x128 bias=128"},
       .types = {kF32, kF16},
       .value_ranges = UsualSpans()},
      suite);
  AddTable(op,
           {.full_rows = {"src=3x5x17 weights=9x17 recurrence=9x9 bias=9 lengths=5 reverse=1"},
            .types = {kS8, kU8},
            .value_ranges = UsualSpans()},
           suite);
}

void AddCases(const Gru& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows = {"src=4x3x9 weights=21x9 recurrence=21x7 bias=21 recurrence_bias=21 hidden=3x7 "
                "lengths=3 reverse=1",
                "src=3x4x16 weights=48x16 recurrence=48x16 recurrence_bias=48 "
                "linear_before_reset=1 weights_constant=1 recurrence_constant=1",
                "dtype=u8 src=3x5x16 weights=24x16 recurrence=24x8 weights_dtype=s8 "
                "recurrence_dtype=s8 bias=24 hidden=5x8"},
       .full_rows = {"src=1x1x3|0x2x3 weights=15x3 recurrence=15x5"},
       .typical = {"src=6x33x100 weights=192x100 recurrence=192x64 bias=192 linear_before_reset=1"},
       .types = {kF32, kF16},
       .value_ranges = UsualSpans()},
      suite);
  AddTable(op,
           {.full_rows = {"src=3x5x17 weights=27x17 recurrence=27x9 recurrence_bias=27 lengths=5 "
                          "linear_before_reset=1|0"},
            .types = {kS8, kU8},
            .value_ranges = UsualSpans()},
           suite);
}

void AddCases(const Lstm& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows =
           {"src=4x3x9 weights=28x9 recurrence=28x5 bias=28 hidden=3x5 cell=3x7 lengths=3 "
            "peephole=21 norm_scale=28 projection=5x7 projection_bias=5 cell_clip=0.9 "
            "projection_clip=0.4 epsilon=0.01 reverse=1",
            "src=3x4x16 weights=64x16 recurrence=64x16 bias=64",
            {"dtype=f32 src=3x2x5 weights=18x5 recurrence=18x6 coupled=1 peephole=12 cell=2x6",
             kUnaligned},
            "dtype=s8 src=2x5x16 weights=64x16 recurrence=64x8 weights_dtype=u8 bias=64 "
            "bias_dtype=s16 hidden=5x8 cell=5x16 norm_scale=64 projection=8x16 projection_bias=8"},
       .full_rows = {"src=1x1x3|0x2x3 weights=20x3 recurrence=20x5 hidden=1x5|2x5 cell=1x5|2x5",
                     "src=3x4x8 weights=900x8 recurrence=900x300 coupled=1 norm_scale=900",
                     "dtype=f16 src=5x3x8 weights=32x8 recurrence=32x8 cell=3x8 cell_dtype=f32 "
                     "last_cell_dtype=f32 weights_constant=1 recurrence_constant=1"},
       .typical = {"src=6x33x100 weights=256x100 recurrence=256x64 bias=256"},
       .types = {kF32, kF16},
       .value_ranges = UsualSpans()},
      suite);
  AddTable(
      op,
      {.full_rows =
           {"src=3x5x17 weights=36x17 recurrence=36x9 bias=36 peephole=27 lengths=5 cell_clip=0.8",
            "src=3x5x16 weights=24x16 recurrence=24x8 coupled=1 reverse=1"},
       .types = {kS8, kU8},
       .value_ranges = UsualSpans()},
      suite);
  if (!suite.full()) return;
  ValueRanges by_row = UsualSpans();
  by_row.erase("weights");
  suite.Add(
      "lstm dtype=u8 src=3x5x16 weights=32x16 recurrence=32x8 weights_dtype=s8 weights_scale=" +
          ChannelScales(0.004, 32, /*powers_of_two=*/false),
      {.value_ranges = by_row});
}

}  // namespace tessera::conformance
