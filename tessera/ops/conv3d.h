// 3D convolution.

#ifndef TESSERA_TESSERA_OPS_CONV3D_H_
#define TESSERA_TESSERA_OPS_CONV3D_H_

// IWYU pragma: begin_exports
#include "cl/ops/conv3d/conv3d.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_CONV3D_H_
