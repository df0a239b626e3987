// Decides which programs a tier builds. Each gets a base batch of a few cases, which is then
// expanded with many more that run the same program.
//
// The quick tier samples the suites' written cases. The default tier takes all of those, and adds
// pairwise coverage of the variants' parameters. The full tier also adds every option of an
// operator, and every variant that a heuristic was found to choose.

#ifndef TESSERA_CONFORMANCE_GENERATE_BASE_BATCHES_H_
#define TESSERA_CONFORMANCE_GENERATE_BASE_BATCHES_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "conformance/generate/batch.h"
#include "conformance/generate/written_cases.h"

namespace tessera::conformance {

struct BaseBatch {
  std::string op;
  // Making a batch may generate kernel sources, which is slow, so only the shard that owns the
  // batch calls this. The batch is empty if its variant accepts no small problem.
  std::function<Batch()> make;
};

// The results keep a reference to `device`.
absl::StatusOr<std::vector<BaseBatch>> BaseBatchesOf(const OperatorGroup& group,
                                                     const DeviceInfo& device, Tier tier);

// The base batch with the resized, perturbed and tail cases that the tier gives it.
Batch Expanded(const BaseBatch& base, const DeviceInfo& device, Tier tier);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_BASE_BATCHES_H_
