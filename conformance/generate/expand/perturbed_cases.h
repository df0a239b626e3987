// Strides, quantization and padding are kernel arguments, like sizes. A program that sees only one
// value of each can confuse two strides, or ignore a zero point, and still pass.

#ifndef TESSERA_CONFORMANCE_GENERATE_EXPAND_PERTURBED_CASES_H_
#define TESSERA_CONFORMANCE_GENERATE_EXPAND_PERTURBED_CASES_H_

#include <optional>

#include "cl/abi/device_info.h"
#include "conformance/generate/tiers.h"
#include "conformance/inputs/random.h"

namespace tessera::conformance {

// Adds a few copies of the batch's cases that need no other program: with other such arguments,
// and with extents that are 1, one less, past a vector, or doubled.
void AddPerturbedCases(Batch& batch, const DeviceInfo& device, Random& random);

// With scales that are powers of two, which give exact ties. None if it has such already.
std::optional<Problem> WithTies(const Problem& problem);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_EXPAND_PERTURBED_CASES_H_
