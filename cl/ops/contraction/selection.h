// Which Schedule a contraction gets, and which others are worth timing.

#ifndef TESSERA_CL_OPS_CONTRACTION_SELECTION_H_
#define TESSERA_CL_OPS_CONTRACTION_SELECTION_H_

#include <vector>

#include "cl/abi/recipe.h"
#include "cl/ops/contraction/contraction.h"

namespace tessera::contraction {

// As Implementation::choose and Implementation::variants.
Choice Choose(const Contraction& c, const DeviceInfo& device);
std::vector<Variant> ListVariants(const Contraction& c, const DeviceInfo& device);

}  // namespace tessera::contraction

#endif  // TESSERA_CL_OPS_CONTRACTION_SELECTION_H_
