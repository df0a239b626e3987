// Direct and indirect convolution, the two methods that run the kernel of direct_kernel.h.

#ifndef TESSERA_CL_OPS_CONVOLUTION_DIRECT_METHODS_H_
#define TESSERA_CL_OPS_CONVOLUTION_DIRECT_METHODS_H_

#include "cl/ops/convolution/method.h"

namespace tessera::convolution {

Method DirectMethod();
Method IndirectMethod();

}  // namespace tessera::convolution

#endif  // TESSERA_CL_OPS_CONVOLUTION_DIRECT_METHODS_H_
