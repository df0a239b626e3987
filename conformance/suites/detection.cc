// Thresholds are not round numbers, as the overlaps of boxes with few digits often are.

#include "conformance/generate/builder/case_table.h"
#include "conformance/suites/families.h"

namespace tessera::conformance {
namespace {

using enum Placement;

ValueRanges RegionSpans() {
  return {{"src", {-4, 4.2}}, {"dst", {-4.4, 4.5}}, {"rois", {-101, 413}}};
}

}  // namespace

void AddCases(const RoiAlign& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows = {"src=2x9x11x8|2x9x11x8|2x2100x3x8 rois=6x4|0x4|4x4 images=6|0|4 size=3,2|3,2|1,2",
                "src=2x3x10x7 layout=nchw rois=5x4 images=5 images_dtype=s32 size=2,3 samples=2 "
                "spatial_scale=0.25 half_pixel=0 out_of_range=skip",
                "src=1x8x8x4 rois=5x4 rois_dtype=f32 images=5 size=2 samples=3 max=1 "
                "variant=plain:width=2",
                {"src=2x9x7x5 rois=6x4 images=6 size=3 samples=1 spatial_scale=0.5", kUnaligned},
                "src=3x2x1x12 layout=nchw rois=7x4 images=7 size=1,2 half_pixel=0"},
       .typical = {"src=2x25x38x64 rois=20x4 images=20 size=7 samples=2 spatial_scale=0.125"},
       .value_ranges = RegionSpans()},
      suite);
}

void AddCases(const RoiPool& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"src=2x9x11x8 rois=6x4|0x4 images=6|0 size=3,2",
                     "src=2x3x10x7 layout=nchw rois=5x4 images=5 images_dtype=s32 size=2,3 "
                     "spatial_scale=0.25 out_of_range=skip",
                     {"src=1x8x8x4 rois=5x4 rois_dtype=f32 images=5 size=7 variant=plain:width=2",
                      kUnaligned}},
            .typical = {"src=2x25x38x64 rois=20x4 images=20 size=7 spatial_scale=0.125"},
            .value_ranges = RegionSpans()},
           suite);
}

void AddCases(const CropAndResize& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows = {"src=2x9x11x8 rois=6x4|0x4 images=6|0 size=4,3 outside=0.7",
                "src=2x3x10x7 layout=nchw rois=5x4 images=5 images_dtype=s32 size=3,5 nearest=1 "
                "outside=-1 out_of_range=skip",
                {"src=1x8x8x4 rois=9x4 rois_dtype=f32 images=9 size=1|1,4 variant=plain:width=2",
                 kUnaligned},
                "dtype=f16 src=2x3x10x7 layout=nchw rois=5x4 images=5 images_dtype=s32 size=1,5 "
                "nearest=1 dst_strides=61,19,7,1"},
       .typical = {"src=2x25x38x64 rois=20x4 images=20 size=14"},
       .value_ranges = {{"src", {-4, 4.2}}, {"dst", {-4.4, 4.5}}, {"rois", {-1.3, 2.4}}}},
      suite);
}

void AddCases(const BoxTransform& op, SuiteBuilder& suite) {
  AddTable(op,
           {.rows = {"deltas=19x4|70x12|0x4 boxes=19x4|70x4|0x4",
                     "deltas=19x8 boxes=19x4 image_size=60,90 inclusive=1 delta_weights=10,9,5,4",
                     {"deltas=19x8 boxes=19x4 image_size=60,90 before=0.5 after=2 most_growth=0.3",
                      kUnaligned}},
            .typical = {"deltas=300x84 boxes=300x4 image_size=150,200"},
            .value_ranges = {{"deltas", {-3, 3.1}}, {"boxes", {-100, 400}}, {"dst", {-150, 450}}}},
           suite);
}

void AddCases(const PriorBoxes& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows =
           {"size=3,5 image_size=90,150 min_sizes=20,41 max_sizes=35,70 aspect_ratios=2,3 flip=1",
            {"size=4,2 image_size=64,48 min_sizes=30 aspect_ratios=1.7 steps=15,20 offset=0.3 "
             "clip=1 variances=0.1,0.2,0.3,0.4",
             kUnaligned},
            "size=1|19 image_size=300 min_sizes=60"},
       .typical = {"size=38 image_size=300 min_sizes=30 max_sizes=60 aspect_ratios=2 flip=1"}},
      suite);
}

void AddCases(const NonMaxSuppression& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows = {"scores=2x3x50|1x2x300|2x1x1|1x2x0|1x1x9 boxes=2x50x4|1x300x4|2x1x4|1x0x4|1x9x4 "
                "max_boxes=20|70|2|3|0 iou_threshold=0.4713 variant=plain:lanes=16",
                {"scores=2x2x37 boxes=2x37x4 max_boxes=12 centres=1 iou_threshold=0.3137 "
                 "score_threshold=1 dst_dtype=s32",
                 kUnaligned},
                "scores=1x3x130 boxes=1x130x4 boxes_dtype=f32 max_boxes=9 iou_threshold=0.0731 "
                "variant=plain:lanes=64"},
       .typical = {"scores=2x4x1000 boxes=2x1000x4 max_boxes=50 iou_threshold=0.4713"},
       .value_ranges = {{"scores", {-2, 2.1}}, {"boxes", {-20, 150}}}},
      suite);
}

void AddCases(const GenerateProposals& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows = {"scores=2x5x6x3 deltas=2x5x6x12 anchors=3x4 image_size=80,96 candidates=40|1000 "
                "max_boxes=12|70 min_size=19.3 iou_threshold=0.4713 variant=plain:lanes=8",
                {"scores=2x2x4x5 deltas=2x8x4x5 anchors=2x4 layout=nchw stride=8 inclusive=1 "
                 "delta_weights=2,2,3,3 max_boxes=25 iou_threshold=0.3137",
                 kUnaligned}},
       .typical = {"scores=2x14x19x9 deltas=2x14x19x36 anchors=9x4 image_size=224,304 "
                   "candidates=600 max_boxes=50 min_size=9.3 iou_threshold=0.6713"},
       .value_ranges = {{"scores", {-2, 2.1}},
                        {"box_scores", {-2.2, 2.3}},
                        {"deltas", {-1.3, 1.4}},
                        {"anchors", {-64, 64}},
                        {"dst", {-100, 400}}}},
      suite);
}

}  // namespace tessera::conformance
