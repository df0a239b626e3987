#include "core/ops/detection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/math.h"
#include "core/ops/checks.h"
#include "core/ops/problem.h"
#include "core/status.h"

namespace tessera {
namespace {

using enum DataType;
using enum Slot::Role;

constexpr float kLeastPositive = 0x1p-64f;
constexpr int64_t kLargestSide = 1 << 16;

Slot BoxSlot(std::string name, Slot::Role role = kInput) {
  return {.name = std::move(name), .role = role, .implied_quantized_dtype = kU16};
}

Signature RegionSignature(std::string name, std::string summary, std::string compute_library,
                          std::string onnx) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .slots = {{"src"}, BoxSlot("rois"), {"images", kInput, kS64}, {"dst", kOutput}},
          .dtypes = RealTypes(),
          .layouts = BothLayouts(),
          .accuracy = kTrackedAccuracy,
          .compute_library = std::move(compute_library),
          .onnx = std::move(onnx)};
}

absl::Status CheckSides(absl::string_view key, const std::array<int64_t, 2>& sides,
                        int64_t least = 1) {
  for (const int64_t side : sides)
    TESSERA_RETURN_IF_ERROR(CheckRange(key, side, least, kLargestSide));
  return absl::OkStatus();
}

absl::Status CheckPositives(absl::string_view key, const std::vector<float>& values, size_t count) {
  if (values.size() != count)
    return InvalidArgument(key, " has ", values.size(), " numbers, but must have ", count);
  for (const float value : values) TESSERA_RETURN_IF_ERROR(CheckFinite(key, value, kLeastPositive));
  return absl::OkStatus();
}

template <typename Op>
absl::StatusOr<TensorInfos> RegionOutputs(const Op& op, const TensorInfos& tensors) {
  const TensorInfo& src = tensors.at("src");
  TESSERA_RETURN_IF_ERROR(CheckRank("src", src, 4, 4));
  TESSERA_RETURN_IF_ERROR(CheckRank("rois", tensors.at("rois"), 2, 2));
  TESSERA_RETURN_IF_ERROR(CheckSides("size", op.size));
  Dims shape = src.shape;
  shape[0] = tensors.at("rois").dim(0);
  TESSERA_RETURN_IF_ERROR(CheckShape(tensors, "rois", {shape[0], 4}));
  TESSERA_RETURN_IF_ERROR(CheckShape(tensors, "images", {shape[0]}));
  TESSERA_RETURN_IF_ERROR(CheckType("images", tensors.at("images"), {kS64, kS32}));
  TESSERA_RETURN_IF_ERROR(CheckReals(tensors, {"rois"}));
  for (const int i : {0, 1}) {
    int64_t& side = shape[FirstSpatialAxis(op.layout) + i];
    TESSERA_RETURN_IF_ERROR(
        CheckRange(i == 0 ? "src's height" : "src's width", side, 1, kLargestSide));
    side = op.size[i];
  }
  return RealOutputs(Op::signature(), tensors, shape);
}

}  // namespace

const Signature& RoiAlign::signature() {
  static const Signature kSignature =
      RegionSignature("roi_align", "bilinear samples of regions", "CLROIAlignLayer", "RoiAlign");
  return kSignature;
}

void RoiAlign::Visit(AttributeVisitor& visitor) {
  VisitLayout(visitor, layout);
  visitor.Integers("size", size.data(), 2);
  visitor.Real("spatial_scale", spatial_scale);
  visitor.Integer("samples", samples);
  visitor.Flag("half_pixel", half_pixel);
  visitor.Flag("max", max);
  VisitOutOfRange(visitor, out_of_range);
}

absl::StatusOr<TensorInfos> RoiAlign::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckFinite("spatial_scale", spatial_scale, kLeastPositive));
  TESSERA_RETURN_IF_ERROR(CheckRange("samples", samples, 0, kMaxSamples));
  return RegionOutputs(*this, tensors);
}

const Signature& RoiPool::signature() {
  static const Signature kSignature =
      RegionSignature("roi_pool", "max pooling of regions", "CLROIPoolingLayer", "MaxRoiPool");
  return kSignature;
}

void RoiPool::Visit(AttributeVisitor& visitor) {
  VisitLayout(visitor, layout);
  visitor.Integers("size", size.data(), 2);
  visitor.Real("spatial_scale", spatial_scale);
  VisitOutOfRange(visitor, out_of_range);
}

absl::StatusOr<TensorInfos> RoiPool::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckFinite("spatial_scale", spatial_scale, kLeastPositive));
  return RegionOutputs(*this, tensors);
}

const Signature& CropAndResize::signature() {
  static const Signature kSignature =
      RegionSignature("crop_and_resize", "crops regions, and resizes them", "CLCropResize", "");
  return kSignature;
}

void CropAndResize::Visit(AttributeVisitor& visitor) {
  VisitLayout(visitor, layout);
  visitor.Integers("size", size.data(), 2);
  visitor.Flag("nearest", nearest);
  visitor.Real("outside", outside);
  VisitOutOfRange(visitor, out_of_range);
}

absl::StatusOr<TensorInfos> CropAndResize::Outputs(const TensorInfos& tensors) const {
  return RegionOutputs(*this, tensors);
}

void BoxCoding::Visit(AttributeVisitor& visitor) {
  visitor.Reals("delta_weights", delta_weights);
  visitor.Real("most_growth", most_growth);
  visitor.Integers("image_size", image_size.data(), 2);
  visitor.Flag("inclusive", inclusive);
}

absl::Status BoxCoding::Validate() const {
  TESSERA_RETURN_IF_ERROR(CheckPositives("delta_weights", delta_weights, 4));
  TESSERA_RETURN_IF_ERROR(CheckFinite("most_growth", most_growth));
  return CheckSides("image_size", image_size, 0);
}

const Signature& BoxTransform::signature() {
  static const Signature kSignature = {
      .name = "box_transform",
      .summary = "moves boxes by predicted deltas",
      .slots = {{"deltas"}, BoxSlot("boxes"), BoxSlot("dst", kOutput)},
      .dtypes = RealTypes(),
      .accuracy = kTrackedAccuracy,
      .compute_library = "CLBoundingBoxTransform"};
  return kSignature;
}

void BoxTransform::Visit(AttributeVisitor& visitor) {
  coding.Visit(visitor);
  visitor.Real("before", before);
  visitor.Real("after", after);
}

absl::StatusOr<TensorInfos> BoxTransform::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& deltas = tensors.at("deltas");
  TESSERA_RETURN_IF_ERROR(coding.Validate());
  TESSERA_RETURN_IF_ERROR(CheckFinite("before", before, kLeastPositive));
  TESSERA_RETURN_IF_ERROR(CheckFinite("after", after, kLeastPositive));
  TESSERA_RETURN_IF_ERROR(CheckRank("deltas", deltas, 2, 2));
  TESSERA_RETURN_IF_ERROR(
      CheckShape(tensors, "deltas", {deltas.dim(0), RoundUp(deltas.dim(1), 4)}));
  TESSERA_RETURN_IF_ERROR(CheckShape(tensors, "boxes", {deltas.dim(0), 4}));
  TESSERA_RETURN_IF_ERROR(CheckReals(tensors, {"deltas", "boxes", "dst"}));
  return TensorInfos{{"dst", OutputLike(tensors, "dst", tensors.at("boxes"), deltas.shape)}};
}

const Signature& PriorBoxes::signature() {
  static const Signature kSignature = {.name = "prior_boxes",
                                       .summary = "default boxes on a grid",
                                       .slots = {{"dst", kOutput}},
                                       .dtypes = FloatTypes(),
                                       .accuracy = kTrackedAccuracy,
                                       .compute_library = "CLPriorBoxLayer"};
  return kSignature;
}

void PriorBoxes::Visit(AttributeVisitor& visitor) {
  visitor.Integers("size", size.data(), 2);
  visitor.Integers("image_size", image_size.data(), 2);
  visitor.Reals("min_sizes", min_sizes);
  visitor.Reals("max_sizes", max_sizes);
  visitor.Reals("aspect_ratios", aspect_ratios);
  visitor.Flag("flip", flip);
  visitor.Reals("variances", variances);
  visitor.Reals("steps", steps);
  visitor.Real("offset", offset);
  visitor.Flag("clip", clip);
}

absl::StatusOr<TensorInfos> PriorBoxes::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckSides("size", size));
  TESSERA_RETURN_IF_ERROR(CheckSides("image_size", image_size));
  TESSERA_RETURN_IF_ERROR(
      CheckPositives("min_sizes", min_sizes, std::max<size_t>(min_sizes.size(), 1)));
  TESSERA_RETURN_IF_ERROR(
      CheckPositives("max_sizes", max_sizes, max_sizes.empty() ? 0 : min_sizes.size()));
  TESSERA_RETURN_IF_ERROR(CheckPositives("aspect_ratios", aspect_ratios, aspect_ratios.size()));
  TESSERA_RETURN_IF_ERROR(CheckPositives("variances", variances, 4));
  TESSERA_RETURN_IF_ERROR(CheckPositives("steps", steps, steps.empty() ? 0 : 2));
  TESSERA_RETURN_IF_ERROR(CheckFinite("offset", offset));
  TESSERA_RETURN_IF_ERROR(CheckRange("the boxes in a cell", boxes_in_cell(), 1, kLargestSide));
  const TensorInfo dst = DenseDst(tensors, kF32, {2, size[0] * size[1] * boxes_in_cell(), 4});
  TESSERA_RETURN_IF_ERROR(CheckType("dst", dst, signature().dtypes));
  return TensorInfos{{"dst", dst}};
}

const Signature& NonMaxSuppression::signature() {
  static const Signature kSignature = {
      .name = "non_max_suppression",
      .summary = "picks the best boxes that do not overlap",
      .slots = {{"scores"}, BoxSlot("boxes"), {"dst", kOutput, kS64}},
      .dtypes = RealTypes(),
      .onnx = "NonMaxSuppression"};
  return kSignature;
}

void NonMaxSuppression::Visit(AttributeVisitor& visitor) {
  visitor.Integer("max_boxes", max_boxes);
  visitor.Real("iou_threshold", iou_threshold);
  visitor.Real("score_threshold", score_threshold);
  visitor.Flag("centres", centres);
}

void NonMaxSuppression::Complete(const TensorInfos& tensors) {
  for (const char* slot : {"dst", "scores"}) {
    const TensorInfo* info = FindSlot(tensors, slot);
    if (max_boxes == -1 && info != nullptr && info->rank() == 3) max_boxes = info->dim(2);
  }
}

absl::StatusOr<TensorInfos> NonMaxSuppression::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& scores = tensors.at("scores");
  TESSERA_RETURN_IF_ERROR(CheckRank("scores", scores, 3, 3));
  TESSERA_RETURN_IF_ERROR(CheckShape(tensors, "boxes", {scores.dim(0), scores.dim(2), 4}));
  TESSERA_RETURN_IF_ERROR(CheckReals(tensors, {"scores", "boxes"}));
  TESSERA_RETURN_IF_ERROR(CheckRange("max_boxes", max_boxes, 0, kDimensionLimit - 1));
  TESSERA_RETURN_IF_ERROR(CheckFinite("iou_threshold", iou_threshold, 0));
  if (std::isnan(score_threshold)) return InvalidArgument("score_threshold must not be NaN");
  TESSERA_ASSIGN_OR_RETURN(const TensorInfo dst,
                           IndexOutput(tensors, "dst", {scores.dim(0), scores.dim(1), max_boxes}));
  return TensorInfos{{"dst", dst}};
}

const Signature& GenerateProposals::signature() {
  static const Signature kSignature = {
      .name = "generate_proposals",
      .summary = "regions of interest from anchors, scores and deltas",
      .slots = {{"scores"},
                {"deltas"},
                {.name = "anchors", .implied_quantized_dtype = kS16},
                BoxSlot("dst", kOutput),
                {"box_scores", kOutput},
                {"counts", kOutput, kS32}},
      .dtypes = {kF32, kF16, kS8, kU8},
      .layouts = BothLayouts(),
      .accuracy = kTrackedAccuracy,
      .compute_library = "CLGenerateProposalsLayer"};
  return kSignature;
}

void GenerateProposals::Visit(AttributeVisitor& visitor) {
  VisitLayout(visitor, layout);
  coding.Visit(visitor);
  visitor.Real("stride", stride);
  visitor.Real("min_size", min_size);
  visitor.Integer("candidates", candidates);
  visitor.Integer("max_boxes", max_boxes);
  visitor.Real("iou_threshold", iou_threshold);
}

absl::StatusOr<TensorInfos> GenerateProposals::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& scores = tensors.at("scores");
  TESSERA_RETURN_IF_ERROR(coding.Validate());
  TESSERA_RETURN_IF_ERROR(CheckType("scores", scores, signature().dtypes));
  TESSERA_RETURN_IF_ERROR(CheckRank("scores", scores, 4, 4));
  TESSERA_RETURN_IF_ERROR(CheckRange("the anchors of an image",
                                     SaturatingProduct(std::span(scores.shape).subspan(1)), 1,
                                     int64_t{1} << 28));
  Dims deltas = scores.shape;
  TESSERA_RETURN_IF_ERROR(CheckShape(tensors, "anchors", {deltas[ChannelAxis(layout, 4)], 4}));
  deltas[ChannelAxis(layout, 4)] *= 4;
  TESSERA_RETURN_IF_ERROR(CheckShape(tensors, "deltas", deltas));
  TESSERA_RETURN_IF_ERROR(
      CheckReals(tensors, {"scores", "deltas", "anchors", "dst", "box_scores"}));
  TESSERA_RETURN_IF_ERROR(CheckFinite("stride", stride, 0));
  TESSERA_RETURN_IF_ERROR(CheckFinite("min_size", min_size, 0));
  TESSERA_RETURN_IF_ERROR(CheckFinite("iou_threshold", iou_threshold, 0));
  TESSERA_RETURN_IF_ERROR(CheckRange("candidates", candidates, 1, kDimensionLimit - 1));
  TESSERA_RETURN_IF_ERROR(CheckRange("max_boxes", max_boxes, 1, kDimensionLimit - 1));
  const int64_t batch = scores.dim(0);
  // The anchors' own range covers one cell, not the image.
  const DataType type = tensors.at("anchors").dtype;
  const TensorInfo boxes = QuantizedToRange(IsFloat(type) ? type : kU16, 0, 8192);
  return TensorInfos{{"dst", OutputLike(tensors, "dst", boxes, {batch, max_boxes, 4})},
                     {"box_scores", OutputLike(tensors, "box_scores", scores, {batch, max_boxes})},
                     {"counts", TensorInfo(kS32, {batch})}};
}

}  // namespace tessera
