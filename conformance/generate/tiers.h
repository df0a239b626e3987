// Lists the cases of a tier: the quick, default or full sweep of every operator.
//
//   TESSERA_ASSIGN_OR_RETURN(const std::vector<Batch> batches,
//                            BatchesOf(PlanningInfo(context), {.ops = {"softmax"}}));
//   for (const Batch& batch : batches) {
//     for (const Case& c : batch) results.push_back(Check(context, c));
//   }
//
// Compiling a program takes about a hundred times as long as running a small case. So a tier is a
// list of batches, each of cases that run the same programs, and it is made in three stages:
//
// 1. Each family declares cases in conformance/suites, with the helpers in builder/.
// 2. base_batches.h adds batches for the kernel variants that those miss, which variants/ finds.
// 3. expand/ adds to each batch many more sizes and strides that need no new program.
// The last two stages serve any operator, as they change problems through edit/. No stage runs a
// kernel, so the cases depend only on the device's description and the tier.

#ifndef TESSERA_CONFORMANCE_GENERATE_TIERS_H_
#define TESSERA_CONFORMANCE_GENERATE_TIERS_H_

#include <cstddef>
#include <functional>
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

// A tier's batches in a fixed order. Each is made only when it is asked for.
class TierBatches {
 public:
  // Fails as BatchesOf does.
  static absl::StatusOr<TierBatches> Create(const DeviceInfo& device, const SuiteOptions& options);

  size_t size() const { return makers_.size(); }
  // It may be empty. Any number of threads may call this.
  Batch At(size_t index) const { return makers_[index](); }

 private:
  std::vector<std::function<Batch()>> makers_;
};

// Uses every core, and expands only this shard's batches. No batch is empty. Fails with
// InvalidArgument if there is no such operator, and Unimplemented if this build leaves it out.
absl::StatusOr<std::vector<Batch>> BatchesOf(const DeviceInfo& device, const SuiteOptions& options);

// A tier is only a sample, so it may hold no case of `op` that is `wanted`. This gives a few small
// batches of such cases. They come from the operator's whole suite, or else are its cases converted
// to `dtype`.
absl::StatusOr<std::vector<Batch>> ExtraBatches(const DeviceInfo& device, const std::string& op,
                                                const std::string& dtype,
                                                absl::FunctionRef<bool(const Case&)> wanted);

// The cases of BatchesOf as one list, for one operator or for all.
absl::StatusOr<std::vector<Case>> SuiteOf(absl::string_view op, const DeviceInfo& device,
                                          Tier tier = Tier::kDefault);
absl::StatusOr<std::vector<Case>> AllSuites(const DeviceInfo& device, Tier tier = Tier::kDefault);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_TIERS_H_
