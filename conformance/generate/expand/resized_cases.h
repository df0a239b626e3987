// Adds more sizes to a batch. A program takes a hundred times as long to build as a small case to
// run, so sizes that need no new program are nearly free. Most lie just below, at or above a
// multiple of the variant's tile or vector.

#ifndef TESSERA_CONFORMANCE_GENERATE_EXPAND_RESIZED_CASES_H_
#define TESSERA_CONFORMANCE_GENERATE_EXPAND_RESIZED_CASES_H_

#include <cstdint>

#include "cl/abi/device_info.h"
#include "conformance/generate/tiers.h"
#include "conformance/inputs/random.h"

namespace tessera::conformance {

// How many cases a batch should have. Long kernels get fewer, as each candidate size means
// generating their source again.
struct BatchSizes {
  int of_short_kernels = 1;
  int of_long_kernels = 1;
};

// Adds resized copies of one of the batch's cases, as far as its operator and programs allow. If
// the batch has that problem on several variants, the copies take them in turn.
void AddResizedCases(Batch& batch, const DeviceInfo& device, const BatchSizes& sizes,
                     Random& random);

// Adds the problems of WithEveryTail for each set of programs among the first `written` cases.
void AddTailCases(Batch& batch, size_t written, const DeviceInfo& device, Random& random);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_EXPAND_RESIZED_CASES_H_
