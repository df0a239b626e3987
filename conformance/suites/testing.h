// Shared by the tests of the tiers.

#ifndef TESSERA_CONFORMANCE_SUITES_TESTING_H_
#define TESSERA_CONFORMANCE_SUITES_TESTING_H_

#include <cstddef>
#include <span>

#include "cl/abi/device_info.h"
#include "conformance/generate/variants/pairwise.h"
#include "conformance/generate/variants/variant_search.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

// Fails the test for each pair of levels that `cases` lack, although a finding has it, or has one
// of the two and accepts the other. Returns the number of pairs that they hold.
size_t ExpectAllLegalPairs(std::span<const FoundVariant> found_variants, Levels::Grain grain,
                           std::span<const Case> cases, const DeviceInfo& device);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SUITES_TESTING_H_
