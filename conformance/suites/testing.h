// Shared by the tests of the tiers.

#ifndef TESSERA_CONFORMANCE_SUITES_TESTING_H_
#define TESSERA_CONFORMANCE_SUITES_TESTING_H_

#include <cstddef>
#include <span>

#include "cl/abi/device_info.h"
#include "conformance/generate/written_cases.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

// Fails the test for each legal pair of levels that `cases` lack. A pair is legal if a found
// variant has it, or has one of its levels and accepts the other. Returns the number of pairs that
// `cases` hold.
size_t ExpectAllLegalPairs(const OperatorGroup& group, Tier tier, std::span<const Case> cases,
                           const DeviceInfo& device);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SUITES_TESTING_H_
