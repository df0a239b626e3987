// Reads the cases that conformance/suites spells out. All other cases are derived from these.

#ifndef TESSERA_CONFORMANCE_GENERATE_WRITTEN_CASES_H_
#define TESSERA_CONFORMANCE_GENERATE_WRITTEN_CASES_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "conformance/generate/batch.h"
#include "core/ops/operator.h"

namespace tessera::conformance {

// Operators that run on the same kernels, and so are surveyed together.
using OperatorGroup = std::vector<Operator>;

// The whole kin of each of `ops`, or all if there are none.
absl::StatusOr<std::vector<OperatorGroup>> OperatorGroupsOf(std::span<const std::string> ops);
bool IsSelected(const std::string& op, std::span<const std::string> ops);

// The batches that the kin's suites spell out.
absl::StatusOr<std::vector<Batch>> WrittenBatches(const OperatorGroup& group,
                                                  const DeviceInfo& device, Tier tier);

// One small case of each batch that has something to compute.
std::vector<Case> SmallCasesOf(std::span<const Batch> batches);
std::vector<Problem> ProblemsOf(std::span<const Case> cases);

// The cases of suites/mutation_regressions.h that are of the group's operators.
absl::StatusOr<std::vector<Batch>> MutationRegressionBatches(const OperatorGroup& group,
                                                             const DeviceInfo& device);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_WRITTEN_CASES_H_
