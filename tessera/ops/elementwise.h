// Functions, arithmetic, comparisons, conversions and fused expressions of them.

#ifndef TESSERA_TESSERA_OPS_ELEMENTWISE_H_
#define TESSERA_TESSERA_OPS_ELEMENTWISE_H_

// IWYU pragma: begin_exports
#include "cl/ops/elementwise/elementwise.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_ELEMENTWISE_H_
