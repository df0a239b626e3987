// How the operators of core/ops/indexing.h run.

#ifndef TESSERA_CL_OPS_INDEXING_INDEXING_H_
#define TESSERA_CL_OPS_INDEXING_INDEXING_H_

#include "cl/abi/recipe.h"
#include "core/ops/indexing.h"

namespace tessera {

Implementation ImplementationOf(const Gather& op);
Implementation ImplementationOf(const GatherElements& op);
Implementation ImplementationOf(const GatherNd& op);
Implementation ImplementationOf(const ScatterElements& op);
Implementation ImplementationOf(const ScatterNd& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_INDEXING_INDEXING_H_
