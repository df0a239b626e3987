// What the operators of core/ops/fft.h compute.

#ifndef TESSERA_REFERENCE_FFT_H_
#define TESSERA_REFERENCE_FFT_H_

#include "core/ops/fft.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const Fft1d& op, const Request& request);
Expected Evaluate(const Fft2d& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_FFT_H_
