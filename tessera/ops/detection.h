// Object detection: regions of interest, boxes, prior boxes, non-maximum suppression and proposals.

#ifndef TESSERA_TESSERA_OPS_DETECTION_H_
#define TESSERA_TESSERA_OPS_DETECTION_H_

// IWYU pragma: begin_exports
#include "cl/ops/detection/detection.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_DETECTION_H_
