// How the operators of core/ops/recurrent.h run.

#ifndef TESSERA_CL_OPS_RECURRENT_RECURRENT_H_
#define TESSERA_CL_OPS_RECURRENT_RECURRENT_H_

#include "cl/abi/recipe.h"
#include "core/ops/recurrent.h"

namespace tessera {

Implementation ImplementationOf(const Rnn& op);
Implementation ImplementationOf(const Gru& op);
Implementation ImplementationOf(const Lstm& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_RECURRENT_RECURRENT_H_
