// What a tier holds before its batches grow.

#ifndef TESSERA_CONFORMANCE_GENERATE_SEEDS_H_
#define TESSERA_CONFORMANCE_GENERATE_SEEDS_H_

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "conformance/generate/tiers.h"
#include "core/ops/operator.h"

namespace tessera::conformance {

// Operators that run on the same kernels, and so are surveyed together.
using Kin = std::vector<Operator>;

// The whole kin of each of `ops`, or all if there are none.
absl::StatusOr<std::vector<Kin>> KinOf(std::span<const std::string> ops);
bool IsSelected(const std::string& op, std::span<const std::string> ops);

// The batches that the kin's suites spell out.
absl::StatusOr<std::vector<Batch>> WrittenBatches(const Kin& kin, const DeviceInfo& device,
                                                  Tier tier);

// One small case of each batch that has something to compute.
std::vector<Case> StartsOf(std::span<const Batch> batches);
std::vector<Problem> ProblemsOf(std::span<const Case> cases);

struct Seed {
  std::string op;
  // Put off, as it may write kernels, which only the seed's own shard need do. It gives nothing if
  // no small problem takes the seed's variant.
  std::function<Batch()> make;
};

// The seeds keep a reference to `device`.
absl::StatusOr<std::vector<Seed>> SeedsOf(const Kin& kin, const DeviceInfo& device, Tier tier);

// The seed's cases, and as many more sizes as the tier gives a batch.
Batch Grown(const Seed& seed, const DeviceInfo& device, Tier tier);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_SEEDS_H_
