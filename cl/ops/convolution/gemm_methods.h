// Implicit GEMM and im2col, the methods that make a convolution one contraction. It has a batch for
// each group, a row for each output pixel, and a depth that runs over one filter.

#ifndef TESSERA_CL_OPS_CONVOLUTION_GEMM_METHODS_H_
#define TESSERA_CL_OPS_CONVOLUTION_GEMM_METHODS_H_

#include "cl/ops/convolution/method.h"

namespace tessera::convolution {

// The main loop gathers its rows from the input as it goes.
Method ImplicitGemmMethod();

// Kernels of their own first write out the rows and reshape the weights. A channels-first result is
// then rearranged by a last one, col2im.
Method Im2colMethod();

}  // namespace tessera::convolution

#endif  // TESSERA_CL_OPS_CONVOLUTION_GEMM_METHODS_H_
