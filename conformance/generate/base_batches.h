// What a tier holds before its batches grow.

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
  // Put off, as it may write kernels, which only the seed's own shard need do. It gives nothing if
  // no small problem takes the seed's variant.
  std::function<Batch()> make;
};

// The seeds keep a reference to `device`.
absl::StatusOr<std::vector<BaseBatch>> BaseBatchesOf(const OperatorGroup& group,
                                                     const DeviceInfo& device, Tier tier);

// The seed's cases, and as many more sizes as the tier gives a batch.
Batch Expanded(const BaseBatch& base, const DeviceInfo& device, Tier tier);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_BASE_BATCHES_H_
