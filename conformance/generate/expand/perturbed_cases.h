// Adds copies of a batch's cases with other strides, quantization and padding. These are kernel
// arguments, like sizes. A program that sees only one value of each can confuse two strides, or
// ignore a zero point, and still pass.

#ifndef TESSERA_CONFORMANCE_GENERATE_EXPAND_PERTURBED_CASES_H_
#define TESSERA_CONFORMANCE_GENERATE_EXPAND_PERTURBED_CASES_H_

#include <optional>

#include "cl/abi/device_info.h"
#include "conformance/generate/tiers.h"
#include "conformance/inputs/random.h"

namespace tessera::conformance {

// Adds a few copies that need no new program. Some have other such arguments. Others have extents
// that are 1, one less, longer than a vector, or doubled.
void AddPerturbedCases(Batch& batch, const DeviceInfo& device, Random& random);

// The problem with scales that are powers of two, so that requantization meets exact ties. None if
// it has such scales already.
std::optional<Problem> WithTies(const Problem& problem);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_EXPAND_PERTURBED_CASES_H_
