// How the operators of core/ops/pooling.h run.

#ifndef TESSERA_CL_OPS_POOLING_POOLING_H_
#define TESSERA_CL_OPS_POOLING_POOLING_H_

#include "cl/abi/recipe.h"
#include "core/ops/pooling.h"

namespace tessera {

Implementation ImplementationOf(const Pool& op);
Implementation ImplementationOf(const MaxUnpool& op);
Implementation ImplementationOf(const Resize& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_POOLING_POOLING_H_
