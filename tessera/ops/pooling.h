// Pooling, unpooling and resize.

#ifndef TESSERA_TESSERA_OPS_POOLING_H_
#define TESSERA_TESSERA_OPS_POOLING_H_

// IWYU pragma: begin_exports
#include "cl/ops/pooling/pooling.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_POOLING_H_
