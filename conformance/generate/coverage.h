// Coverage goals: what a sweep should reach, and how often it did.
//
//   TESSERA_ASSIGN_OR_RETURN(std::vector<Goal> goals, GoalsOf(device));
//   CountGoals(device, results, goals);
//
// The goals come from the operators' signatures, the variants that they list and choose, and the
// recipes that they write for their probes: each kernel, its tails, and how it reaches each tensor.
// None comes from a suite, so they show what a suite has missed.

#ifndef TESSERA_CONFORMANCE_GENERATE_COVERAGE_H_
#define TESSERA_CONFORMANCE_GENERATE_COVERAGE_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "conformance/check/result.h"
#include "conformance/generate/batch.h"

namespace tessera::conformance {

// Lists the goals with counts of zero, leaving out what the device cannot do. Empty `ops` means all
// registered operators. Only the full tier must reach every goal, and only it has a goal for each
// variant that a heuristic chooses, as finding those takes long.
absl::StatusOr<std::vector<Goal>> GoalsOf(const DeviceInfo& device,
                                          std::span<const std::string> ops = {},
                                          Tier tier = Tier::kFull);

// What the case's recipe does, in the words of goals. Nothing if a tensor is empty.
std::vector<std::string> ReachedBy(const Case& c, const DeviceInfo& device);

// Adds each result that passed or failed to the counts of the goals that it reaches. The counts of
// shards add up.
void CountGoals(const DeviceInfo& device, std::span<const Result> results,
                std::vector<Goal>& goals);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_COVERAGE_H_
