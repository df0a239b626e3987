// The lengths lie on both sides of a tile of queries and of keys, and wrap the pipeline.

#include "absl/strings/str_cat.h"
#include "conformance/generate/builder/case_table.h"
#include "conformance/suites/families.h"

namespace tessera::conformance {
namespace {

using enum DataType;
using enum Placement;

}  // namespace

void AddCases(const Attention& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows =
           {"query=2x4x5x16|1x2x1x16|1x2x3x16|0x2x3x16 key=2x2x37x16|1x1x131x16|1x2x0x16|0x2x3x16 "
            "value=2x2x37x8|1x1x131x8|1x2x0x8|0x2x3x8 variant=rows:queries=2,keys=4,lanes=4",
            "query=1x3x9x12 key=1x3x9x12|1x3x21x12|1x3x7x12 value=1x3x9x12|1x3x21x12|1x3x7x12 "
            "causal=1 past=0|12|-2",
            {"query=2x2x7x5 key=2x1x11x5 value=2x1x11x3 mask=2x1x7x11 mask_dtype=bool scale=0.9 "
             "fill=-2 bias=11 undefined=zero "
             "variant=rows:queries=4,keys=1,lanes=1",
             kUnaligned},
            // The tensors are [batch, positions, heads, depth] in memory.
            "query=2x3x5x8 key=2x3x19x8 value=2x3x19x8 mask=5x19 causal=1 past=9 "
            "undefined=nan "
            "query_strides=120,8,24,1 key_strides=456,8,24,1 value_strides=456,8,24,1 "
            "dst_strides=120,8,24,1 variant=rows:queries=1,keys=8,lanes=2",
            "dtype=f32 query=1x2x3x8 key=1x1x257x8|1x1x384x8|1x1x1500x8 "
            "value=1x1x257x4|1x1x384x4|1x1x1500x4 variant=rows:queries=2,keys=4,lanes=1",
            "query=1x2x3x136 key=1x2x10x136 value=1x2x10x40 mask=10 mask_dtype=f32 "
            "variant=rows:queries=1,keys=2,lanes=32"},
       .full_rows =
           {"query=1x2x5x512 key=1x1x70x512 value=1x1x70x512",
            "query=2x2x9x1 key=2x2x33x1 value=2x2x33x1 mask=2x2x9x1 mask_dtype=bool",
            "query=2x8x1x128 key=2x2x3000x128 value=2x2x3000x128 mask=2x1x1x3000 mask_dtype=bool",
            "query=2x4x1024x64 key=2x4x1024x64 value=2x4x1024x64 causal=1"},
       .typical = {"dtype=f32 query=2x4x70x64 key=2x2x150x64 value=2x2x150x64 causal=1 past=80",
                   "dtype=f16 query=2x4x200x64 key=2x4x333x64 value=2x4x333x64",
                   "dtype=bf16 query=1x4x300x128 key=1x2x300x128 value=1x2x300x128 causal=1",
                   "dtype=f16 query=2x2x130x80 key=2x1x270x80 value=2x1x270x48 mask=2x1x130x270 "
                   "mask_dtype=bool",
                   "dtype=bf16 query=1x2x130x256 key=1x2x200x256 value=1x2x200x256 mask=130x200",
                   "dtype=f16 query=4x8x1x128 key=4x2x777x128 value=4x2x777x128",
                   "dtype=f16 query=2x2x130x64 key=2x2x270x64 value=2x2x270x64 mask=130x270 "
                   "mask_dtype=bool fill=-3 bias=2x1x1x270 undefined=zero"}},
      suite);
  // Matrix units need 16-bit types in aligned rows.
  AddTable(
      op,
      {.rows =
           {"query=1x2x33x32|2x2x5x32|1x2x32x32|1x2x3x32 "
            "key=1x1x101x32|2x2x7x32|1x2x64x32|1x2x0x32 "
            "value=1x1x101x16|2x2x7x16|1x2x64x16|1x2x0x16 "
            "variant=matrix_portable:warps=2,keys=32,stages=2",
            "query=1x2x37x16 key=1x2x37x16|1x2x90x16|1x2x30x16 value=1x2x37x16|1x2x90x16|1x2x30x16 "
            "causal=1 past=0|53|-19 variant=matrix_portable:warps=1,keys=16,stages=3",
            "query=2x2x19x24 key=2x1x35x24 value=2x1x35x8 mask=2x1x19x35 mask_dtype=bool scale=0.4 "
            "query_strides=912,24,48,1 dst_strides=304,8,16,1 "
            "variant=matrix_portable:warps=2,keys=16,stages=2",
            "query=1x1x17x72 key=1x1x40x72 value=1x1x40x72 mask=40 bias=17x40 undefined=zero "
            "variant=matrix_portable:warps=1,keys=16,stages=2",
            "query=2x4x130x64|1x2x7x64 key=2x2x300x64|1x2x9x64 value=2x2x300x64|1x2x9x64 causal=1 "
            "past=170|-2 variant=mma:warps=4,keys=64,stages=2",
            "query=2x4x130x64|1x2x7x64 key=2x2x300x64|1x2x9x64 value=2x2x300x64|1x2x9x64 causal=1 "
            "past=170|-2 variant=wgmma:warps=4,keys=64,stages=2"},
       .types = {kF16, kBF16},
       .placements = {kAligned}},
      suite);
  if (!suite.full()) return;
  int turn = 0;
  for (const char* variant :
       {"mma:warps=1,keys=16,stages=4", "mma:warps=2,keys=16,stages=3",
        "mma:warps=8,keys=16,stages=2", "wgmma:warps=4,keys=32,stages=3",
        "wgmma:warps=8,keys=64,stages=2", "wgmma:warps=8,keys=128,stages=2"}) {
    for (const int depth : {8, 40, 64, 96, 128}) {
      const char* extras[] = {"",
                              " causal=1 past=-20",
                              " mask=2x1x150x1 mask_dtype=bool",
                              " mask=4x1x530 causal=1 past=380",
                              " mask=150x530 mask_dtype=bool fill=-1 undefined=zero",
                              " mask=530 mask_dtype=bool bias=150x530 undefined=nan"};
      suite.Add(absl::StrCat("attention dtype=", turn % 7 < 2 ? "bf16" : "f16", " query=2x4x150x",
                             depth, " key=2x2x530x", depth, " value=2x2x530x", depth,
                             extras[turn % 6], " variant=", variant));
      ++turn;
    }
  }
}

}  // namespace tessera::conformance
