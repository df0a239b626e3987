// How the operators of core/ops/fft.h run.

#ifndef TESSERA_CL_OPS_FFT_FFT_H_
#define TESSERA_CL_OPS_FFT_FFT_H_

#include "cl/abi/recipe.h"
#include "core/ops/fft.h"

namespace tessera {

Implementation ImplementationOf(const Fft1d& op);
Implementation ImplementationOf(const Fft2d& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_FFT_FFT_H_
