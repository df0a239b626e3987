// The implementation of the 3D convolutions. They are an operator family of their own, as they need
// neither Winograd nor FFT.

#ifndef TESSERA_CL_OPS_CONV3D_CONV3D_H_
#define TESSERA_CL_OPS_CONV3D_CONV3D_H_

#include "cl/abi/recipe.h"
#include "core/ops/convolution.h"

namespace tessera {

Implementation ImplementationOf(const Conv3d& op);
Implementation ImplementationOf(const TransposedConv3d& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_CONV3D_CONV3D_H_
