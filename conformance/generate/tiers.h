// Lists the cases of a tier: the quick, default or full sweep of every operator.
//
//   TESSERA_ASSIGN_OR_RETURN(const TierBatches tier,
//                            TierBatches::Create(PlanningInfo(context), {.ops = {"softmax"}}));
//   for (size_t i = 0; i < tier.size(); ++i) {
//     for (const Case& c : tier.At(i)) results.push_back(Check(context, c));
//   }
//
// Compiling a program takes about a hundred times as long as running a small case. So a tier is a
// list of batches, each of cases that run the same few programs, and it is made in three stages:
//
// 1. written_cases.h samples the sweep lines of conformance/suites.
// 2. variant_cases.h runs the kernels' variants on those problems.
// 3. grow.h adds to each batch many more sizes and strides that need no new program.
//
// No stage runs a kernel, so the cases depend only on the device's description and the tier.

#ifndef TESSERA_CONFORMANCE_GENERATE_TIERS_H_
#define TESSERA_CONFORMANCE_GENERATE_TIERS_H_

#include <cstddef>
#include <functional>
#include <memory>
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
  // Fails with InvalidArgument if there is no such operator or a suite has a mistake, and with
  // Unimplemented if this build leaves the operator out.
  static absl::StatusOr<TierBatches> Create(const DeviceInfo& device, const SuiteOptions& options);

  size_t size() const { return seeds_.size(); }
  // It may be empty. Any number of threads may call this.
  Batch At(size_t index) const;
  // The cases that it grows from, in batches of their own.
  std::vector<Batch> SeedsAt(size_t index) const { return seeds_[index](); }

 private:
  std::shared_ptr<const DeviceInfo> device_;
  Tier tier_ = Tier::kDefault;
  std::vector<std::function<std::vector<Batch>()>> seeds_;
};

// All of TierBatches that are not empty, made on every core.
absl::StatusOr<std::vector<Batch>> BatchesOf(const DeviceInfo& device, const SuiteOptions& options);

// A tier is only a sample, so it may hold no case of `op` that is `wanted`. This gives a few small
// batches of such cases, from the larger tiers.
absl::StatusOr<std::vector<Batch>> ExtraBatches(const DeviceInfo& device, const std::string& op,
                                                absl::FunctionRef<bool(const Case&)> wanted);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_TIERS_H_
