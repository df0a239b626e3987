// Winograd's convolution: three transforms around one batch of matrix products, all in f32.

#ifndef TESSERA_CL_OPS_CONVOLUTION_WINOGRAD_METHOD_H_
#define TESSERA_CL_OPS_CONVOLUTION_WINOGRAD_METHOD_H_

#include "cl/ops/convolution/method.h"

namespace tessera::convolution {

// "winograd.FAMILY", with tile_h and tile_w. For 2D convolutions whose dilation is positive.
Method WinogradMethod();

}  // namespace tessera::convolution

#endif  // TESSERA_CL_OPS_CONVOLUTION_WINOGRAD_METHOD_H_
