// Coverage goals: the types, options, variant families and parameter values that a sweep should
// reach. They come from the operators' signatures, variant listings and heuristics. They do not
// come from the suites, so they show what a suite has missed.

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

// Lists the goals with counts of zero, leaving out what the device cannot do. Empty `ops` means all
// registered operators. Only the full tier must reach every goal, and only it has a goal for each
// variant that a heuristic chooses, as finding those takes long.
absl::StatusOr<std::vector<Goal>> GoalsOf(const DeviceInfo& device,
                                          std::span<const std::string> ops = {},
                                          Tier tier = Tier::kFull);

// Adds each result that passed or failed to the counts of the goals that its line reaches. The
// counts of shards add up.
void CountGoals(std::span<const Result> results, std::vector<Goal>& goals);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_COVERAGE_H_
