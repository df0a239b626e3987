// Every case meets indices that are negative, repeated and out of range.

#include "absl/strings/str_cat.h"
#include "conformance/generate/builder/case_table.h"
#include "conformance/suites/families.h"

namespace tessera::conformance {
namespace {

using enum DataType;
using enum Placement;

// In the full tier, every kind of update on every type of number.
void AddUpdates(const Operator& op, const char* shapes, SuiteBuilder& suite) {
  if (!suite.full()) return;
  int turn = 0;
  for (const char* update : {"add", "subtract", "multiply", "min", "max"}) {
    for (const DataType type : op.signature().dtypes) {
      if (type == kBool || type == kU64) continue;
      suite.Add(absl::StrCat(op.name(), " dtype=", NameOf(type), " ", shapes, " update=", update,
                             " unique=", turn++ % 3 == 0 ? 1 : 0));
    }
  }
}

}  // namespace

void AddCases(const Gather& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows = {"src=11x32|11x32|0x32 indices=7|0|3",
                "src=3x9x5 indices=2x4 axis=1 indices_dtype=s32 out_of_range=skip",
                "dtype=s8 src=6x3 indices=9 src_zero_point=-7 dst_zero_point=-7 out_of_range=skip",
                {"src=4x37 indices=scalar axis=-1 out_of_range=strict", kScattered},
                {"src=2x2x5x3x2 indices=3x2 axis=2 variant=plain:width=2", kUnaligned}},
       .full_rows = {"src=5000x256 indices=8x300"},
       .typical = {"src=100x128 indices=4x33"}},
      suite);
}

void AddCases(const GatherElements& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=7x9|7x9 indices=12x9|0x9",
                     {"src=4x5x6 indices=3x4x11 axis=-1 indices_dtype=s32 out_of_range=strict",
                      kUnaligned},
                     "src=2x3x2x4x2x3 indices=2x2x2x5x1x3 axis=3 out_of_range=skip"},
            .typical = {"src=33x64 indices=70x64"}},
           suite);
}

void AddCases(const GatherNd& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=5x6x32 indices=9x2|0x2",
                     {"src=4x5x3 indices=2x7x3 indices_dtype=s32", kUnaligned},
                     "src=3x2x7x5 indices=3x2x4x1 batch_axes=2 out_of_range=skip",
                     "src=2x3x2x3x2x3|2x3x2x3x2x3 indices=6|200x6"},
            .typical = {"src=4x30x20x64 indices=4x50x2 batch_axes=1"}},
           suite);
}

void AddCases(const ScatterElements& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=7x8|7x8 indices=12x8|0x8 updates=12x8|0x8",
                     {"src=4x9x3 indices=3x6x3 updates=3x6x3 axis=1 unique=1 indices_dtype=s32",
                      kUnaligned},
                     "dtype=f16 src=5x7 indices=5x30 updates=5x30 axis=-1 update=add",
                     "dtype=f16 src=2x7 indices=2x9000 updates=2x9000 axis=-1 update=add",
                     "dtype=s8 src=9 indices=40 updates=40 update=multiply",
                     "dtype=f32 src=6x5 indices=9x4 updates=9x4 update=max out_of_range=skip"},
            .typical = {"src=70x64 indices=33x64 updates=33x64 unique=1"}},
           suite);
  AddUpdates(op, "src=9x8 indices=7x8 updates=7x8", suite);
}

void AddCases(const ScatterNd& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows = {"src=5x6x32 indices=40x2|0x2 updates=40x32|0x32",
                {"src=4x5x3 indices=2x7x3 updates=2x7 unique=1 indices_dtype=s32", kUnaligned},
                "dtype=s64 src=5x6 indices=17x1 updates=17x6 update=subtract out_of_range=skip",
                "dtype=bf16 src=4x3x2x2x3x2 indices=20x2 updates=20x2x2x3x2 update=min",
                "dtype=f32 src=30x16 indices=11x1 updates=11x16 update=add unique=1 "
                "out_of_range=strict"},
       .full_rows = {"dtype=f32 src=2x8 indices=9000x1 updates=9000x8 update=subtract",
                     "dtype=f32 src=9x4|1x4 indices=300x1|70x1 updates=300x4|70x4 update=add "
                     "variant=plain:width=4",
                     "dtype=f16 src=5000x16 indices=40000x1 updates=40000x16 update=add",
                     "dtype=bf16 src=3x4x5 indices=9000x2 updates=9000x5 update=add"},
       .typical = {"src=100x128 indices=150x1 updates=150x128"}},
      suite);
  AddUpdates(op, "src=9x8 indices=7x1 updates=7x8", suite);
}

}  // namespace tessera::conformance
