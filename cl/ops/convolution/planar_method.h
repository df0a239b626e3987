// Depthwise convolution of images whose rows, and not their channels, lie together in memory. A
// work-item's vector of sums runs along a row. It loads the inputs under it as aligned vectors,
// once for each row of the kernel, and shifts them in registers for each tap.

#ifndef TESSERA_CL_OPS_CONVOLUTION_PLANAR_METHOD_H_
#define TESSERA_CL_OPS_CONVOLUTION_PLANAR_METHOD_H_

#include "cl/ops/convolution/method.h"

namespace tessera::convolution {

// For 2D convolutions with a group for each input channel.
Method PlanarMethod();

}  // namespace tessera::convolution

#endif  // TESSERA_CL_OPS_CONVOLUTION_PLANAR_METHOD_H_
