// How the operators of core/ops/reduction.h run.

#ifndef TESSERA_CL_OPS_REDUCTION_REDUCTION_H_
#define TESSERA_CL_OPS_REDUCTION_REDUCTION_H_

#include "cl/abi/recipe.h"
#include "core/ops/reduction.h"

namespace tessera {

Implementation ImplementationOf(const Reduce& op);
Implementation ImplementationOf(const ArgReduce& op);
Implementation ImplementationOf(const CumulativeSum& op);
Implementation ImplementationOf(const TopK& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_REDUCTION_REDUCTION_H_
