// Types of one size share a program, and so do narrow ones whose rows pair up into words. Each
// first row pairs up, so that running it on every type is cheap.

#include <string>

#include "absl/strings/str_cat.h"
#include "conformance/generate/builder/case_table.h"
#include "conformance/suites/families.h"

namespace tessera::conformance {
namespace {

using enum Placement;

}  // namespace

void AddCases(const Reshape& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=6x32|2x3x64|0x32 shape=-1,16|4,96|16,0",
                     "src=scalar shape=1,1",
                     {"src=2x3x2x3x2x5 shape=15,-1", kUnaligned},
                     "dtype=u8 src=7x9|1031x1 shape=-1 variant=copy:width=8",
                     // No view of either tensor has the other's shape.
                     {"src=6x10 shape=4,15", kScattered},
                     "src=5x8 src_strides=0,1 shape=5,2,4"},
            .full_rows = {"dtype=u8 src=2100000x1032 shape=1032,-1"},
            .typical = {"src=37x1024 shape=-1,64"}},
           suite);
}

void AddCases(const Permute& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows = {"src=3x5x32|0x5x32 axes=1,0,2",
                "src=2x3x4x3x2x5 axes=4,-1,0,2,1,3",
                {"src=5x7|1x7", kScattered},
                "src=scalar",
                // Ragged and whole tiles, in each size of element. The last size is sampled.
                "dtype=u8 src=17x19|67x131|1101x601 variant=copy:width=4,tile=32",
                "dtype=f16 src=3x17x33|2x65x71 axes=0,2,1 variant=copy:width=4,tile=16",
                "dtype=f32 src=16x16|64x128|80x48 variant=copy:width=16,tile=64",
                {"dtype=s64 src=19x3x37|33x2x17 variant=copy:width=2,tile=8", kUnaligned},
                "dtype=s8 src=2x4x8x32|1x8x12x80 axes=0,3,1,2 variant=copy:width=4,tile=4",
                "dtype=bf16 src=33x47 variant=copy:width=1,tile=0"},
       .full_rows = {"src=2x3x56x56 axes=0,2,3,1", "src=2x77x12x64 axes=0,2,1,3", "src=1027x1029"},
       .typical = {"src=3x130x200 axes=0,2,1", "src=67x3x131", "src=256x384"}},
      suite);
}

void AddCases(const Slice& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=9x32 starts=2|-4|5 ends=7|100|5",
                     "src=11x13 starts=1,-2|-100,3 ends=10,-100|4,0 steps=3,-2|1,-1",
                     "src=4x5x32 steps=-1 axes=1",
                     {"src=3x4x3x4x3x7 starts=1,1,2 steps=2,1,2 axes=-1,1,3", kUnaligned},
                     "dtype=u8 src=37 steps=-1|-5|-100"},
            .full_rows = {"dtype=u8 src=2100000x1031 steps=-1"},
            .typical = {"src=40x33x128 starts=1,32 ends=30,96 axes=1,2"}},
           suite);
}

void AddCases(const Repeat& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=3x32 repeats=4,1|0,1",
                     "src=2x1x5 repeats=2,7,3",
                     "src=2x2x2x2x2x3 repeats=2,2,2,2,2,2",
                     {"src=3x4 repeats=1,3", kUnaligned}},
            .typical = {"src=5x1x64 repeats=3,9,2"}},
           suite);
}

void AddCases(const Pad& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=5x32|5x32|0x32 before=2,0|-1,0|1,0 after=1,0|3,0|2,0 value=1",
                     "src=4x5 before=1,2|-2,3 after=3,0|1,-4 between=1,2|2,1 value=1",
                     // Some margins are several times the size.
                     "src=4x5|1x2|3x3 before=3,2|2,5|-1,9 after=1,4|3,6|8,-1 mode=reflect",
                     "src=4x5|1x2|3x3 before=3,2|2,5|-1,9 after=1,4|3,6|8,-1 mode=symmetric",
                     "src=2x4x5x8 before=0,2,-1,0 after=0,1,7,0 mode=edge",
                     {"dtype=s64 src=4x5|3x3 before=3,2|-1,9 after=1,4|8,-1 mode=wrap", kUnaligned},
                     "dtype=f16 src=2x2x3x2x2x3 before=1,0,1,0,0,2 after=0,1,0,0,1,1 value=-inf",
                     "dtype=s64 src=7 before=2 after=3 value=-5000000000"},
            .full_rows = {"dtype=u8 src=7 before=2 after=3 src_zero_point=128"},
            .typical = {"src=2x17x19x32 before=0,1,2,0 after=0,2,1,0"}},
           suite);
}

void AddCases(const Concat& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src0=3x32|0x32 src1=1x32|4x32 src2=5x32|0x32",
                     "src0=3x5|7x1 src1=3x2|7x9 src2=3x16|7x3 axis=-1",
                     {"src0=4x3 src1=4x3 src2=4x3 stack=1 axis=2|1", kUnaligned},
                     "src0=scalar src1=scalar stack=1",
                     "dtype=u8 src0=9x16 src1=9x32 axis=1 src0_scale=0.3 src0_zero_point=100 "
                     "src1_scale=0.5 src1_zero_point=7 dst_scale=0.5 dst_zero_point=7",
                     "dtype=s16 src0=33 src1=70 src0_scale=0.7 src1_scale=1.3 dst_zero_point=-9"},
            .full_rows = {"src0=2x3x2x1x2x3 src1=2x3x2x4x2x3 axis=3"},
            .typical = {"src0=2x9x9x32 src1=2x9x9x48 axis=3"}},
           suite);
  std::string most = "concat axis=1";
  for (int i = 0; i < kMaxParts; ++i) absl::StrAppend(&most, " src", i, "=3x", 2 * (i % 3) + 3);
  suite.Add(most);
}

void AddCases(const Split& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=9x32 sizes=3,1,5|0,9,0|9",
                     "src=3x23 axis=-1 sizes=5,3,15",
                     {"src=4x3x5|2x64x3 axis=1", kUnaligned},
                     "src=3"},
            .full_rows = {"src=2x3x2x5x2x3 axis=3 sizes=1,4"},
            .typical = {"src=70x192 axis=1 sizes=64,64,64"}},
           suite);
}

void AddCases(const SpaceToDepth& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=2x4x6x32|0x4x6x32",
                     "src=2x6x9x5 block=3 channel_major=1",
                     {"src=2x3x4x6 layout=nchw", kUnaligned},
                     "src=1x5x6x9 layout=nchw block=3 channel_major=1"},
            .typical = {"src=2x32x48x16"}},
           suite);
}

void AddCases(const DepthToSpace& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=2x2x3x128|0x2x3x128",
                     "src=2x2x3x45 block=3 channel_major=1",
                     {"src=2x12x2x3 layout=nchw", kUnaligned},
                     "src=1x45x2x3 layout=nchw block=3 channel_major=1"},
            .typical = {"src=2x64x17x20 layout=nchw channel_major=1"}},
           suite);
}

void AddCases(const SpaceToBatch& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=2x4x6x32|0x4x6x32",
                     "dtype=u8 src=2x5x4x3 block=2,3 pad=1,2,0,3",
                     {"src=2x3x5x7 layout=nchw block=3,2 pad=0,1,1,0", kUnaligned}},
            .typical = {"src=2x17x17x32 pad=1,0,0,1"},
            .value_ranges = {{"src", {-3, 5}}, {"dst", {-3, 5}}}},
           suite);
}

void AddCases(const BatchToSpace& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=8x2x3x32|0x2x3x32",
                     "dtype=u8 src=12x3x3x3 block=2,3 crop=1,2,0,3|3,0,3,0",
                     {"src=12x3x2x4 layout=nchw block=3,2 crop=0,1,1,0", kUnaligned}},
            .typical = {"src=8x9x9x32 crop=1,0,0,1"}},
           suite);
}

void AddCases(const ChannelShuffle& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=2x6x4x8|2x6x4x8|0x6x4x8 layout=nchw groups=2|3|2",
                     {"src=2x3x5x12 groups=3|4", kUnaligned},
                     "src=5x340 groups=17|1"},
            .typical = {"src=2x14x14x116 groups=2"}},
           suite);
}

void AddCases(const Sequence& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"shape=3,32|0,32|1,1024 value=1",
                     {"shape=5,7 value=1", kUnaligned},
                     "dtype=f32 shape=3,67|1,20000 value=-1.3 step=0.1",
                     {"dtype=f16 shape=2,3,2,3,2,3 value=7 step=-0.37", kScattered},
                     "dtype=f32 value=-inf|nan|-0",
                     "dtype=u8 shape=300 value=250 step=3",
                     "dtype=s64 shape=70 value=-5000000000 step=4294967297|0"},
            .full_rows = {"dtype=bf16 shape=1000 value=0.5 step=0.25",
                          "dtype=s32 shape=33 value=2147483640 step=-1|1",
                          "dtype=s16 shape=5,33 value=-7 step=1000"},
            .typical = {"shape=33,1024 value=1"}},
           suite);
}

void AddCases(const Triangular& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=2x5x16|1x40x16|3x0x16 upper=1|0|1 diagonal=0|-7|0",
                     {"src=7x9 upper=0|1|0|1 diagonal=2|-3|-100|-5000000000", kUnaligned},
                     {"src=2x2x1x2x5x4 diagonal=1 variant=plain:width=2", kColumnMajor},
                     "dtype=s64 src=6x11x16 src_zero_point=3 dst_zero_point=3"},
            .typical = {"src=3x70x64 upper=0"},
            .value_ranges = {{"src", {-3, 5}}, {"dst", {-3, 5}}}},
           suite);
}

}  // namespace tessera::conformance
