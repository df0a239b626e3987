// 2D, depthwise and transposed convolution.

#ifndef TESSERA_TESSERA_OPS_CONVOLUTION_H_
#define TESSERA_TESSERA_OPS_CONVOLUTION_H_

// IWYU pragma: begin_exports
#include "cl/ops/convolution/convolution.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_CONVOLUTION_H_
