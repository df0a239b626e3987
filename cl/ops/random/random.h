// How the operator of core/ops/random.h runs.

#ifndef TESSERA_CL_OPS_RANDOM_RANDOM_H_
#define TESSERA_CL_OPS_RANDOM_RANDOM_H_

#include "cl/abi/recipe.h"
#include "core/ops/random.h"

namespace tessera {

Implementation ImplementationOf(const RandomNumbers& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_RANDOM_RANDOM_H_
