// The cases that sweep each operator. They depend only on the device's description and the tier.

#ifndef TESSERA_CONFORMANCE_GENERATE_TIERS_H_
#define TESSERA_CONFORMANCE_GENERATE_TIERS_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cl/abi/device_info.h"
#include "conformance/generate/batch.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

absl::string_view NameOf(Tier tier);  // "quick", "default", "full".
absl::StatusOr<Tier> ParseTier(absl::string_view name);

struct SuiteOptions {
  Tier tier = Tier::kDefault;
  std::vector<std::string> ops;  // Empty for all registered operators.
  // Each batch is in exactly one shard, and shards cost about the same. 0 <= shard < shards.
  int shard = 0;
  int shards = 1;
};

// Uses every core, and spends little on other shards' batches. No batch is empty.
// InvalidArgument if there is no such operator, and Unimplemented if this build leaves it out.
absl::StatusOr<std::vector<Batch>> BatchesOf(const DeviceInfo& device, const SuiteOptions& options);

// For where a tier, which is a sample, has no case of `op` that is `wanted`: a few small batches of
// such cases. They are from the operator's whole suite, or else are its cases put into `dtype`.
absl::StatusOr<std::vector<Batch>> ExtraBatches(const DeviceInfo& device, const std::string& op,
                                                const std::string& dtype,
                                                absl::FunctionRef<bool(const Case&)> wanted);

// BatchesOf, one batch after another.
absl::StatusOr<std::vector<Case>> SuiteOf(absl::string_view op, const DeviceInfo& device,
                                          Tier tier = Tier::kDefault);
absl::StatusOr<std::vector<Case>> AllSuites(const DeviceInfo& device, Tier tier = Tier::kDefault);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_TIERS_H_
