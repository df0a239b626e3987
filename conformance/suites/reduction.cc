// On a CPU the heuristic gives each row one work-item, so most cases force more. The lengths cross
// the boundaries of work-groups, splits, the blocks of a long sum, the chunks of a running sum and
// the blocks of a ranking.

#include "conformance/generate/builder/case_table.h"
#include "conformance/suites/families.h"

namespace tessera::conformance {
namespace {

using enum DataType;
using enum Placement;

}  // namespace

void AddCases(const Reduce& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"function=max src=19x48|19x1040 axes=1 variant=reduce:lanes=8,width=4,split=1",
                     "function=min src=37x20|301x12 axes=0 variant=reduce:lanes=4,width=4,split=2",
                     {"function=max src=3x5x7x9 axes=1,-1 keep_axes=1", kUnaligned},
                     "function=min src=17x3|17x129 axes=-1 variant=reduce:lanes=64,width=1,split=1",
                     "function=max src=23x0|0x5 axes=1",
                     "function=max src=2x3x2x3x2x5 axes=0,2,4",
                     "function=min src=4099 variant=reduce:lanes=16,width=1,split=8",
                     "function=max src=40x33 axes=1 variant=reduce:lanes=2,width=1,split=1",
                     "dtype=bool function=min src=9x64 axes=0"},
            .full_rows = {"dtype=u8 function=max src=2100000x1032 axes=1"},
            .typical = {"function=max src=70x4096 axes=1", "function=min src=1000x96 axes=0"},
            .value_ranges = {{"src", {-4, 4.2}}, {"dst", {-4.4, 4.5}}}},
           suite);
  AddTable(
      op,
      {.rows =
           {"src=7x3|7x65|3x1025|3x2051|2x70001 axes=1 variant=reduce:lanes=1,width=1,split=1",
            "src=9x16|9x528|3x66000 axes=1 variant=reduce:lanes=4,width=16,split=1",
            "src=5x24|1031x24|20000x8 axes=0 function=mean variant=reduce:lanes=8,width=8,split=4",
            "src=5|100003 function=sum_of_squares variant=reduce:lanes=32,width=2,split=64",
            {"src=3x5x4x7 axes=0,2 function=l1 keep_axes=1", kScattered},
            "src=11x3|11x300 axes=1 function=product variant=reduce:lanes=4,width=1,split=2",
            "src=6x40x8 axes=1 function=l2 variant=reduce:lanes=256,width=4,split=1",
            {"src=13x77 axes=1 function=log_sum", kColumnMajor},
            "src=13x4|13x76|5x4100 axes=1 function=log_sum_exp "
            "variant=reduce:lanes=8,width=4,split=1",
            "src=301x6 axes=0 function=log_sum_exp variant=reduce:lanes=2,width=2,split=4",
            "src=scalar function=l1",
            "src=5x0 axes=1 function=sum|mean|product|log_sum_exp",
            "src=6x9 src_strides=0,1 axes=0",
            // The sum of a plane is beyond f16.
            "dtype=f16 src=2x3x300x300 axes=2,3 function=mean",
            "dtype=f16 dst_dtype=f32 src=5x40|3x1000 axes=1 function=sum_of_squares"},
       .full_rows = {"src=3000000 variant=reduce:lanes=1024,width=4,split=4096",
                     "src=600000x5 axes=1"},
       .typical = {"src=70x4096 axes=1", "src=2000x96 axes=0 function=mean",
                   "src=500000 function=sum_of_squares",
                   "src=8x30x64x9 axes=1,3 function=log_sum_exp"},
       .types = Floats()},
      suite);
  AddTable(op,
           {.rows = {"src=70x12 axes=0 function=mean variant=reduce:lanes=2,width=4,split=2",
                     "src=9x40|9x0 axes=1 function=mean", "src=9x40 axes=1 function=product",
                     "src=4x5x6 axes=0,2 function=sum_of_squares", "src=33x7 axes=0 function=l1"},
            .typical = {"src=70x4096 axes=1"},
            .types = {kS32, kS64}},
           suite);
  AddTable(
      op,
      {.rows = {"src=19x32 axes=1 variant=reduce:lanes=2,width=8,split=2",
                "src=5x24 axes=0 function=l1"},
       .full_rows = {"src=19x4 axes=1 function=sum_of_squares", "src=19x60 axes=1 function=l2"},
       .types = {kU8, kS8},
       .value_ranges = {{"src", {-4, 4.2}}, {"dst", {-40, 45}}}},
      suite);
  // Results that outgrow src's type.
  AddTable(op,
           {.rows = {"dtype=u8 src=9x5|9x333 axes=1"},
            .full_rows = {"dtype=s8 src=70x12 axes=0 function=sum_of_squares dst_dtype=s32",
                          "dtype=s32 src=9x40 axes=1 dst_dtype=s64",
                          "dtype=u8 src=9x40 axes=1 src_scale=0.1 src_zero_point=99"}},
           suite);
  AddTable(op,
           {.rows = {"src=2x7x7x16 axes=1,2 function=mean"},
            .full_rows = {"src=33x6 axes=1 function=product", "src=33x6 axes=1 function=log_sum",
                          "src=33x6 axes=1 function=log_sum_exp"},
            .typical = {"src=4x7x7x256 axes=1,2 function=mean"},
            .types = {kU8, kS8},
            .value_ranges = {{"src", {-2, 2.1}}, {"dst", {-2.3, 3.5}}}},
           suite);
}

void AddCases(const ArgReduce& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows =
           {"src=19x48|19x4|5x9000 least=0|1|0 last=0|1|1 variant=reduce:lanes=2,width=4,split=1",
            "src=37x20|301x12 axis=0 least=1|0 variant=reduce:lanes=4,width=4,split=4",
            {"src=3x5x7 axis=1 last=1 keep_axes=1 dst_dtype=s32", kUnaligned},
            "src=17x3|17x1029 last=1|0 variant=reduce:lanes=64,width=1,split=2",
            "src=2x3x2x5x2x3 axis=3 least=1",
            "src=4099|1 dst_dtype=s32",
            "src=21x70|0x70 least=1 last=1 variant=reduce:lanes=8,width=2,split=2"},
       .typical = {"src=70x4096", "src=1000x96 axis=0 least=1 last=1", "src=3x200000"}},
      suite);
}

void AddCases(const CumulativeSum& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=3x1|3x63|3x65|2x4097|3x0",
                     "src=64x6|129x6 axis=0 exclusive=1",
                     {"src=2x70x3 axis=1 reverse=1", kUnaligned},
                     "src=200 exclusive=1 reverse=1",
                     {"src=2x2x3x9x2x2 axis=-3", kScattered}},
            .full_rows = {"src=2x270000",
                          {"src=2x4200x3 axis=1 reverse=1", kUnaligned},
                          "src=5 exclusive=1 reverse=1"},
            .typical = {"src=33x1000"}},
           suite);
}

void AddCases(const TopK& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=5x7|5x17|5x100|3x1031|3x1031|5x9 k=7|3|40|1|1031|0",
                     "src=33x6|16x6 axis=0 k=5|16 least=1 indices_dtype=s32",
                     {"src=2x70x3 axis=1 k=17", kUnaligned},
                     "src=300 k=20 least=1",
                     "src=2x2x2x19x2x2|0x2x2x19x2x2 axis=3 k=4"},
            .full_rows = {"src=4x50000 k=50|3000",
                          "src=9x5|7x21|3x130|2x1031 k=5|4|129|200 variant=plain:local=1",
                          "src=3x1031|2x64|5x9 k=7|3|2 variant=plain:local=1,select=1",
                          "src=3000x700 k=5|700", "src=2000000 k=1|100"},
            .typical = {"src=33x1000 k=10"}},
           suite);
}

}  // namespace tessera::conformance
