// What a sweep is meant to reach. The goals come from the operators' signatures, variant listings
// and heuristics, and not from the suites, so a suite can miss one.

#ifndef TESSERA_CONFORMANCE_GENERATE_COVERAGE_H_
#define TESSERA_CONFORMANCE_GENERATE_COVERAGE_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "conformance/check/result.h"
#include "conformance/generate/tiers.h"

namespace tessera::conformance {

// With counts of zero, and without what the device cannot do. No `ops` means all registered
// operators. The full tier reaches all of its goals. The other tiers reach a part of theirs, which
// leave out the heuristics' single choices, as finding those takes long.
absl::StatusOr<std::vector<Goal>> GoalsOf(const DeviceInfo& device,
                                          std::span<const std::string> ops = {},
                                          Tier tier = Tier::kFull);

// Adds each result that passed or failed to the counts of the goals that its line reaches. The
// counts of shards add up.
void CountGoals(std::span<const Result> results, std::vector<Goal>& goals);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_COVERAGE_H_
