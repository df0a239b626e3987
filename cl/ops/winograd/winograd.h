// How the operators of core/ops/winograd.h run.

#ifndef TESSERA_CL_OPS_WINOGRAD_WINOGRAD_H_
#define TESSERA_CL_OPS_WINOGRAD_WINOGRAD_H_

#include "cl/abi/recipe.h"
#include "core/ops/winograd.h"

namespace tessera {

Implementation ImplementationOf(const WinogradInput& op);
Implementation ImplementationOf(const WinogradFilter& op);
Implementation ImplementationOf(const WinogradOutput& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_WINOGRAD_WINOGRAD_H_
