// Softmax and the norms.

#ifndef TESSERA_TESSERA_OPS_NORMALIZATION_H_
#define TESSERA_TESSERA_OPS_NORMALIZATION_H_

// IWYU pragma: begin_exports
#include "cl/ops/normalization/normalization.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_NORMALIZATION_H_
