// Strides, quantization and padding are kernel arguments, like sizes. A program that sees only one
// value of each can confuse two strides, or ignore a zero point, and still pass.

#ifndef TESSERA_CONFORMANCE_SUITES_VARIATION_H_
#define TESSERA_CONFORMANCE_SUITES_VARIATION_H_

#include "cl/abi/device_info.h"
#include "conformance/random.h"
#include "conformance/suites/suites.h"

namespace tessera::conformance {

// Adds up to three copies of one of the batch's cases, with other such arguments and no other
// program.
void Vary(Batch& batch, const DeviceInfo& device, Random& random);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SUITES_VARIATION_H_
