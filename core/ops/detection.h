// The operators of object detectors. They compute in f32, and round once. Every tensor of numbers
// may be floats, or quantized with up to 16 bits. Unless said otherwise, a box is [x1, y1, x2, y2].

#ifndef TESSERA_CORE_OPS_DETECTION_H_
#define TESSERA_CORE_OPS_DETECTION_H_

#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/status/statusor.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera {

// The next three resample regions of images. `rois` is [regions, 4], and `images` is [regions], of
// s64 or s32: the image in src that each lies in. dst has an image of `size` for each region, which
// is NaN if the box is not finite. An image that src lacks is an error, or with OutOfRange::kSkip
// gives real zeros.

// "roi_align", as in ONNX: each output combines a grid of bilinear samples of its bin.
struct RoiAlign {
  static constexpr int kMaxSamples = 256;  // The limit of `samples`.

  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Layout layout = Layout::kChannelsLast;
  std::array<int64_t, 2> size = {1, 1};  // Height, width.
  float spatial_scale = 1;               // From the boxes' units to src's pixels.
  int64_t samples = 0;                   // Along each side of a bin. 0 is one per pixel.
  bool half_pixel = true;  // Otherwise boxes are not shifted, and span at least a pixel.
  bool max = false;        // Takes the greatest weighted pixel, not the samples' mean.
  OutOfRange out_of_range = OutOfRange::kError;
};

// "roi_pool": the max of each bin of whole pixels, or 0 if it is empty.
struct RoiPool {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Layout layout = Layout::kChannelsLast;
  std::array<int64_t, 2> size = {1, 1};
  float spatial_scale = 1;
  OutOfRange out_of_range = OutOfRange::kError;
};

// "crop_and_resize": a box is [y1, x1, y2, x2], from 0 at the first pixel to 1 at the last, and its
// corners become dst's corner pixels. It may be flipped.
struct CropAndResize {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Layout layout = Layout::kChannelsLast;
  std::array<int64_t, 2> size = {1, 1};
  bool nearest = false;  // Otherwise bilinear.
  float outside = 0;
  OutOfRange out_of_range = OutOfRange::kError;
};

// How deltas [dx, dy, dw, dh] move a box: its centre by dx and dy times its size, and its size by
// the factors exp(dw) and exp(dh). NaN stays NaN.
struct BoxCoding {
  // Keys: the members' names.
  void Visit(AttributeVisitor& visitor);
  absl::Status Validate() const;

  std::vector<float> delta_weights = {1, 1, 1, 1};  // Divide the deltas.
  float most_growth = 4.1351666f;                   // Limits dw and dh: log(1000 / 16).
  std::array<int64_t, 2> image_size = {0, 0};       // Height, width. Unless 0, clips the result.
  bool inclusive = false;  // x2 and y2 name the last pixel, so sizes are 1 more.
};

// "box_transform": moves `boxes` [n, 4] by `deltas` [n, 4 * classes], into a dst of that shape.
struct BoxTransform {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  BoxCoding coding;
  float before = 1;  // Scales the boxes before they are moved.
  float after = 1;   // Scales the clipped result.
};

// "prior_boxes": SSD's default boxes. dst is [2, height * width * boxes for a cell, 4]: the boxes
// as fractions of the image, then their variances. For each of `min_sizes`, a cell has a square,
// the square between that and its max size, and a box for each aspect ratio.
struct PriorBoxes {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t boxes_in_cell() const {
    return std::ssize(min_sizes) * (1 + std::ssize(aspect_ratios) * (flip ? 2 : 1)) +
           std::ssize(max_sizes);
  }

  std::array<int64_t, 2> size = {1, 1};  // Of the grid of cells: height, width.
  std::array<int64_t, 2> image_size = {1, 1};
  std::vector<float> min_sizes;
  std::vector<float> max_sizes;      // None, or one for each min size.
  std::vector<float> aspect_ratios;  // Width over height, other than 1.
  bool flip = false;                 // Each ratio is followed by its reciprocal.
  std::vector<float> variances = {0.1f, 0.1f, 0.2f, 0.2f};
  std::vector<float> steps;  // Between cells: down, across. By default the cells fill the image.
  float offset = 0.5f;       // Of a cell's centre, in steps.
  bool clip = false;         // To [0, 1].
};

// "non_max_suppression": from `boxes` [batch, n, 4] and `scores` [batch, classes, n], picks boxes
// in order of score, passing over those that overlap an earlier pick by more than `iou_threshold`.
// dst is [batch, classes, max_boxes], of s64 or s32: the picks, then -1. Any two opposite corners
// give a box. One with a NaN overlaps nothing.
struct NonMaxSuppression {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  void Complete(const TensorInfos& tensors);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  int64_t max_boxes = -1;  // -1 for as many as a given dst holds, or else n.
  float iou_threshold = 0.5f;
  float score_threshold = -std::numeric_limits<float>::infinity();  // A pick's score is above it.
  bool centres = false;  // A box is [x, y, width, height].
};

// "generate_proposals": Faster R-CNN's. Each pixel of `scores` [batch, height, width, a] has the
// `anchors` [a, 4], shifted by `stride` for each pixel. The best `candidates` are moved by their
// `deltas` [batch, height, width, 4 * a], those under `min_size` or with a NaN are dropped, and the
// rest go through non-max suppression. dst is [batch, max_boxes, 4], `box_scores` is [batch,
// max_boxes], and `counts` is [batch], of s32. Past its count, an image's boxes and scores are real
// zero. With quantized anchors, dst is by default u16 in eighths of a pixel.
struct GenerateProposals {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  Layout layout = Layout::kChannelsLast;
  BoxCoding coding;
  float stride = 16;
  float min_size = 0;
  int64_t candidates = 6000;
  int64_t max_boxes = 300;
  float iou_threshold = 0.7f;
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_DETECTION_H_
