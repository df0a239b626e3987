// 1D and 2D FFT.

#ifndef TESSERA_TESSERA_OPS_FFT_H_
#define TESSERA_TESSERA_OPS_FFT_H_

// IWYU pragma: begin_exports
#include "cl/ops/fft/fft.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_FFT_H_
