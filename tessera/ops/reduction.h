// Reductions, argmax, cumulative sum and top-k.

#ifndef TESSERA_TESSERA_OPS_REDUCTION_H_
#define TESSERA_TESSERA_OPS_REDUCTION_H_

// IWYU pragma: begin_exports
#include "cl/ops/reduction/reduction.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_REDUCTION_H_
