// Windows meet every border: padding on either side, dilation, a partial last window, and none of
// the image at all.

#include "conformance/generate/builder/case_table.h"
#include "conformance/suites/families.h"

namespace tessera::conformance {
namespace {

using enum Placement;

}  // namespace

void AddCases(const Pool& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows =
           {"src=2x9x11x16|1x4x3x16|0x4x3x16 kernel=3 stride=2 pad=1",
            "src=2x3x10x13 layout=nchw kernel=2,3 stride=2,1 pad=0,1,1,2 ceil=1 with_indices=1 "
            "variant=window:width=4,rows=2,unroll=1",
            "src=2x7x9x8 function=average kernel=3 pad=1 variant=window:width=8,rows=4,unroll=1",
            "src=2x8x8x4|1x9x6x4 function=average kernel=3 stride=2 pad=1,0,0,1 ceil=1 "
            "count_padding=1 variant=window:width=4,rows=1,unroll=0",
            {"src=2x19x5 kernel=3 dilation=2 pad=2 with_indices=1 indices_dtype=s32 "
             "variant=window:width=1,rows=8,unroll=0",
             kUnaligned},
            "src=1x2x5x6x7 layout=nchw function=rms kernel=2,3,2 stride=1,2,2 dilation=2,1,1 pad=1",
            "src=1x5x4x6x4 kernel=2 stride=2 ceil=1 with_indices=1",
            {"src=1x12x13x4 function=l2 kernel=1,3 stride=3 variant=window:width=2,rows=2,unroll=1",
             kScattered},
            "src=1x14x15x4 function=average kernel=9 stride=2 pad=4 "
            "variant=window:width=4,rows=2,unroll=0",
            "src=2x5x16 kernel=2 pad=3 with_indices=1",
            "src=2x5x16|2x2x16|2x160x16 function=average kernel=2|4|121 pad=3|0|0 stride=1|3|1 "
            "ceil=1",
            // Global.
            "src=3x7x7x16|90x11x11x16 function=average",
            "src=3x5x9x11 layout=nchw",
            "src=2x6x5x8 with_indices=1",
            "src=2x3x33 layout=nchw function=rms",
            "dtype=f16 src=1x300x300x4 function=average"},
       .full_rows = {"src=8x112x112x64 kernel=3 stride=2 pad=1",
                     "src=2x9x3x4 layout=nchw function=l2 kernel=2"},
       .typical = {"src=2x28x29x32 kernel=3 stride=2 pad=1",
                   "src=2x5x28x32 layout=nchw function=average kernel=3 pad=1",
                   "src=2x16x16x16 kernel=2 stride=2 with_indices=1",
                   "src=4x7x7x256 function=average"},
       .value_ranges = {{"src", {-4, 4.2}}, {"dst", {-4.4, 5.5}}}},
      suite);
}

void AddCases(const MaxUnpool& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=2x3x4x8|0x3x4x8 indices=2x3x4x8|0x3x4x8 shape=2,6,8,8",
                     {"src=2x3x5 indices=2x3x5 indices_dtype=s32 shape=2,3,11 out_of_range=skip",
                      kUnaligned},
                     {"src=1x2x2x3x2 indices=1x2x2x3x2 shape=1,4,4,6,2 variant=plain:width=2",
                      kScattered}},
            .typical = {"src=2x14x14x32 indices=2x14x14x32 shape=2,28,28,32"},
            .value_ranges = {{"src", {-3, 5}}, {"dst", {-3, 5}}}},
           suite);
}

void AddCases(const Resize& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows =
           {// Positions are data, so one program serves every rule for them.
            "src=2x4x6x8 shape=2,8,9,8|2,3,4,8|2,1,13,8|2,7,3,8|2,6,12,8 "
            "coordinates=half_pixel|asymmetric|pytorch_half_pixel|align_corners|half_pixel_ahead "
            "rounding=half_down|ceil|half_up|half_up|floor",
            "src=2x4x6x8 function=linear shape=2,8,9,8|2,3,4,8|2,1,13,8|2,7,1,8|2,6,12,8 "
            "coordinates=half_pixel|asymmetric|pytorch_half_pixel|align_corners|half_pixel_ahead",
            "src=2x3x5x7 function=cubic scales=1,1,2,1.7|1,1,0.6,0.8|1,1,1.5,2 "
            "coordinates=half_pixel|asymmetric|align_corners cubic_a=-0.75|-0.5|-0.75 "
            "exclude_outside=0|1|1",
            {"src=2x3x5x6 function=linear scales=1,1,2.5,0.6|1,1,2,2|1,1,2.3,0.7 "
             "coordinates=align_corners|half_pixel|half_pixel_symmetric",
             kUnaligned},
            "src=1x5x6x4 function=cubic shape=1,9,4,4 variant=plain:width=2",
            "src=1x3x4x5x2 function=linear shape=1,5,3,8,2",
            {"src=7|2|7|70|70 scales=3|20|0.1|0.2|1.2 rounding=floor coordinates=asymmetric",
             kScattered},
            "src=2x2x3x2x2x3 shape=3,2,5,2,1,4",
            "src=3x5 function=linear shape=3,5",
            // Too long for a table.
            "src=9|70001 function=cubic shape=65537|66000 exclude_outside=1"},
       .full_rows = {"src=2x135x240x3 function=linear shape=2,540,960,3",
                     "src=5x7 function=linear shape=3,4 scales=0.5714286,0.5714286",
                     "src=60000x2 scales=1.2,1 coordinates=asymmetric|half_pixel "
                     "rounding=floor|half_down",
                     "src=3x30011 function=linear|cubic scales=1.5,2.3 "
                     "coordinates=half_pixel_symmetric|align_corners"},
       .typical = {"src=2x17x19x32 function=linear scales=1,2,2,1",
                   "src=2x3x20x24 function=cubic shape=2,3,33,48", "src=2x13x13x64 scales=1,2,2,1"},
       .value_ranges = {{"src", {-4, 4.2}}, {"dst", {-4.4, 4.5}}}},
      suite);
}

}  // namespace tessera::conformance
