// Grid sampling, the patches of a deformable convolution, and col2im.

#ifndef TESSERA_TESSERA_OPS_SAMPLING_H_
#define TESSERA_TESSERA_OPS_SAMPLING_H_

// IWYU pragma: begin_exports
#include "cl/ops/sampling/sampling.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_SAMPLING_H_
