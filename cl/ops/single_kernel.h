// The Implementation of an operator that has one way to run, and so nothing to choose or tune.

#ifndef TESSERA_CL_OPS_SINGLE_KERNEL_H_
#define TESSERA_CL_OPS_SINGLE_KERNEL_H_

#include <functional>

#include "cl/abi/recipe.h"
#include "cl/writer/lowering.h"

namespace tessera {

// Returns the launch, and adds to the recipe whatever that needs. Not called for an empty "dst".
using WriteLaunch =
    std::function<absl::StatusOr<Launch>(const Problem&, const writer::Lowering&, Recipe&)>;

Implementation ImplementAsSingleKernel(const WriteLaunch& write);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_SINGLE_KERNEL_H_
