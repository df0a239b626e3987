// The implementation of conv3d. It is an operator family of its own, as it needs neither Winograd
// nor FFT.

#ifndef TESSERA_CL_OPS_CONV3D_CONV3D_H_
#define TESSERA_CL_OPS_CONV3D_CONV3D_H_

#include "cl/abi/recipe.h"
#include "core/ops/convolution.h"

namespace tessera {

Implementation ImplementationOf(const Conv3d& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_CONV3D_CONV3D_H_
