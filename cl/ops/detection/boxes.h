// Arithmetic on boxes, which are rows of [x1, y1, x2, y2], and non-maximum suppression (NMS).

#ifndef TESSERA_CL_OPS_DETECTION_BOXES_H_
#define TESSERA_CL_OPS_DETECTION_BOXES_H_

#include <limits>

#include "cl/kernels/generators/grid.h"
#include "core/ops/detection.h"

namespace tessera::detection {

// Moved by a row of four deltas, and clipped.
writer::Tile Decode(GridKernel& w, const BoxCoding& coding, const writer::Tile& box,
                    const writer::Tile& deltas);

struct Suppression {
  TensorView boxes;   // [batch, n, 4]
  TensorView scores;  // [batch, classes, n]
  TensorView picks;   // [batch, classes, most]
  float iou_threshold = 0;
  float score_threshold = -std::numeric_limits<float>::infinity();
  bool centres = false;
  bool inclusive = false;  // A box's sizes are 1 more than its corners are apart.
};

// A work-group of `lanes` takes each class.
void AddSuppression(RecipeWriter& r, const Suppression& suppression, int lanes);

}  // namespace tessera::detection

#endif  // TESSERA_CL_OPS_DETECTION_BOXES_H_
