// How the operators of core/ops/sampling.h run.

#ifndef TESSERA_CL_OPS_SAMPLING_SAMPLING_H_
#define TESSERA_CL_OPS_SAMPLING_SAMPLING_H_

#include "cl/abi/recipe.h"
#include "core/ops/sampling.h"

namespace tessera {

Implementation ImplementationOf(const GridSample& op);
Implementation ImplementationOf(const DeformPatches& op);
Implementation ImplementationOf(const Col2Im& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_SAMPLING_SAMPLING_H_
