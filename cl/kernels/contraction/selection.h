// Chooses a contraction's Schedule (its main loop, tile sizes, packing and split-K), and lists the
// others that the tuner should time.

#ifndef TESSERA_CL_KERNELS_CONTRACTION_SELECTION_H_
#define TESSERA_CL_KERNELS_CONTRACTION_SELECTION_H_

#include <vector>

#include "cl/abi/recipe.h"
#include "cl/kernels/contraction/contraction.h"

namespace tessera::contraction {

// As Choose and ListVariants, for a contraction whose views are simplified.
Choice ChooseSchedule(const Contraction& c, const DeviceInfo& device);
std::vector<Variant> ListSchedules(const Contraction& c, const DeviceInfo& device);

}  // namespace tessera::contraction

#endif  // TESSERA_CL_KERNELS_CONTRACTION_SELECTION_H_
