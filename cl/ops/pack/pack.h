// Implements the operators of core/ops/pack.h, which pack GEMM operands into blocks.

#ifndef TESSERA_CL_OPS_PACK_PACK_H_
#define TESSERA_CL_OPS_PACK_PACK_H_

#include "cl/abi/recipe.h"
#include "core/ops/pack.h"

namespace tessera {

Implementation ImplementationOf(const PackLhs& op);
Implementation ImplementationOf(const PackRhs& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_PACK_PACK_H_
