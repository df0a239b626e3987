// Convolution by Fourier transforms of overlapping tiles, around one batch of matrix products.

#ifndef TESSERA_CL_OPS_CONVOLUTION_FFT_METHOD_H_
#define TESSERA_CL_OPS_CONVOLUTION_FFT_METHOD_H_

#include "cl/ops/convolution/method.h"

namespace tessera::convolution {

// "fft.FAMILY". For 2D convolutions whose dilation is positive.
Method FftMethod();

}  // namespace tessera::convolution

#endif  // TESSERA_CL_OPS_CONVOLUTION_FFT_METHOD_H_
