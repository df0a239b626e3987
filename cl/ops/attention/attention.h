// How the operators of core/ops/attention.h run.

#ifndef TESSERA_CL_OPS_ATTENTION_ATTENTION_H_
#define TESSERA_CL_OPS_ATTENTION_ATTENTION_H_

#include "cl/abi/recipe.h"
#include "core/ops/attention.h"

namespace tessera {

Implementation ImplementationOf(const Attention& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_ATTENTION_ATTENTION_H_
