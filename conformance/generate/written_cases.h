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

// The operators of one family. They share kernels, so a variant need only be tested on one of them.
using OperatorGroup = std::vector<Operator>;

// The whole group of each operator in `ops`, or all groups if `ops` is empty.
absl::StatusOr<std::vector<OperatorGroup>> OperatorGroupsOf(std::span<const std::string> ops);
// Whether `op` is in `ops`, or `ops` is empty.
bool IsSelected(const std::string& op, std::span<const std::string> ops);

// The batches that the suites of the group's operators declare.
absl::StatusOr<std::vector<Batch>> WrittenBatches(const OperatorGroup& group,
                                                  const DeviceInfo& device, Tier tier);

// One scaled-down case from each batch, as a starting point for a search. Cases that are empty or
// cannot be made small are left out.
std::vector<Case> SmallCasesOf(std::span<const Batch> batches);
std::vector<Problem> ProblemsOf(std::span<const Case> cases);

// The cases of suites/mutation_regressions.h that are of the group's operators.
absl::StatusOr<std::vector<Batch>> MutationRegressionBatches(const OperatorGroup& group,
                                                             const DeviceInfo& device);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_WRITTEN_CASES_H_
