// How the 2D operators of core/ops/convolution.h run.

#ifndef TESSERA_CL_OPS_CONVOLUTION_CONVOLUTION_H_
#define TESSERA_CL_OPS_CONVOLUTION_CONVOLUTION_H_

#include "cl/abi/recipe.h"
#include "core/ops/convolution.h"

namespace tessera {

Implementation ImplementationOf(const Conv2d& op);
Implementation ImplementationOf(const DepthwiseConv2d& op);
Implementation ImplementationOf(const TransposedConv2d& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_CONVOLUTION_CONVOLUTION_H_
