// Packing of GEMM operands into blocked layouts.

#ifndef TESSERA_TESSERA_OPS_PACK_H_
#define TESSERA_TESSERA_OPS_PACK_H_

// IWYU pragma: begin_exports
#include "cl/ops/pack/pack.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_PACK_H_
