// What all specializations of a model share: its plans, and its weights on the device. A constant
// is there once for each packing, and unpacked only if some kernel reads it so. Each thing lives as
// long as a specialization uses it. Any number of threads may call the cache at once.

#ifndef TESSERA_GRAPH_COMPILE_DEVICE_CACHE_H_
#define TESSERA_GRAPH_COMPILE_DEVICE_CACHE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/plan/plan.h"
#include "cl/plan/tuning_table.h"
#include "cl/runtime/context.h"
#include "cl/runtime/tensor.h"
#include "core/host_tensor.h"
#include "graph/ir/eval/evaluate.h"
#include "graph/ir/weak_cache.h"

namespace tessera::graph {

struct Weight {
  Tensor tensor;
  // The constants that it came from. Their addresses are its key, so no others may take them.
  std::vector<SharedTensor> sources;
};

using Weights = std::vector<std::shared_ptr<const Weight>>;

class DeviceCache {
 public:
  explicit DeviceCache(Context context) : context_(std::move(context)) {}

  const Context& context() const { return context_; }
  int64_t uploaded_bytes() const { return uploaded_bytes_; }  // In all its life.

  static std::string KeyOf(const Operator& op, const TensorInfos& tensors);
  // A relocatable plan. `key` is KeyOf the next two. The last two are as in PlanOptions.
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(const std::string& key, const Operator& op,
                                                      const TensorInfos& tensors,
                                                      const TuningTable* tuning,
                                                      std::vector<KernelSource>* unbuilt = nullptr);
  // Both results are complete, so any queue may read them.
  absl::StatusOr<std::shared_ptr<const Weight>> Uploaded(const SharedTensor& constant);
  // One for each of the plan's packings. `constants` has the data of their slots.
  absl::StatusOr<Weights> Packed(const Plan& plan, const SharedTensors& constants);

 private:
  absl::StatusOr<Context> Loader();
  absl::StatusOr<Tensors> Pack(const Plan& plan, const SharedTensors& constants);

  Context context_;
  std::atomic<int64_t> uploaded_bytes_ = 0;
  WeakCache<const Plan> plans_;
  WeakCache<const Weight> weights_;
  std::mutex loader_mutex_;
  std::optional<Context> loader_;
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_COMPILE_DEVICE_CACHE_H_
