#include "graph/compile/device_cache.h"

#include <algorithm>
#include <cstdint>

#include "cl/plan/plan_case.h"
#include "cl/runtime/internals.h"
#include "core/status.h"
#include "graph/ir/fingerprint.h"

namespace tessera::graph {
namespace {

// A mapped file's pages leave memory when what Load gave is dropped, so it goes in pieces.
absl::StatusOr<Tensor> UploadLarge(const Context& context, const SharedTensor& constant) {
  const int64_t total = constant->info().span_bytes();
  const int64_t piece = constant->bytes().empty() ? total : int64_t{16} << 20;
  TESSERA_ASSIGN_OR_RETURN(Tensor tensor,
                           Tensor::Allocate(context, {constant->dtype(), constant->shape()}));
  for (int64_t first = 0; first < total; first += piece) {
    TensorInfo part(DataType::kU8, {std::min(piece, total - first)});
    part.offset = first;
    TESSERA_ASSIGN_OR_RETURN(const Tensor view, RuntimeInternals::KernelView(tensor, part));
    TESSERA_ASSIGN_OR_RETURN(const SharedTensor data, HostTensor::Load(constant));
    TESSERA_RETURN_IF_ERROR(view.UploadBytes(data->bytes().subspan(first, part.elements())));
  }
  return tensor;
}

}  // namespace

std::string DeviceCache::KeyOf(const Operator& op, const TensorInfos& tensors) {
  Fingerprint key;
  key.Add(op);
  for (const auto& [slot, info] : tensors) key.Add(slot).Add(info);
  return std::move(key).bytes();
}

absl::StatusOr<std::shared_ptr<const Plan>> DeviceCache::PlanFor(
    const std::string& key, const Operator& op, const TensorInfos& tensors,
    const TuningTable* tuning, std::vector<KernelSource>* unbuilt) {
  return plans_.Get(key, [&]() -> absl::StatusOr<Plan> {
    TESSERA_ASSIGN_OR_RETURN(Problem problem, Problem::Create(op, tensors));
    return PlanCase(context_, {std::move(problem)},
                    {.tuning = tuning,
                     .weigh_launches = true,
                     .relocatable = true,
                     .nearby_tuning = true,
                     .unbuilt = unbuilt});
  });
}

// Weights have a queue of their own, so that loading them waits for no run.
absl::StatusOr<Context> DeviceCache::Loader() {
  const std::lock_guard lock(loader_mutex_);
  if (!loader_.has_value()) {
    TESSERA_ASSIGN_OR_RETURN(loader_, context_.WithNewQueue());
  }
  return *loader_;
}

absl::StatusOr<std::shared_ptr<const Weight>> DeviceCache::Uploaded(const SharedTensor& constant) {
  return weights_.Get(Fingerprint().Add(constant.get()).bytes(), [&]() -> absl::StatusOr<Weight> {
    constexpr int64_t kMostWithoutQueue = 64 << 10;
    uploaded_bytes_ += constant->info().span_bytes();
    if (constant->info().span_bytes() <= kMostWithoutQueue) {
      TESSERA_ASSIGN_OR_RETURN(const SharedTensor data, HostTensor::Load(constant));
      TESSERA_ASSIGN_OR_RETURN(Tensor small, RuntimeInternals::CopyWithoutQueue(context_, *data));
      return Weight{std::move(small), {constant}};
    }
    TESSERA_ASSIGN_OR_RETURN(const Context loader, Loader());
    TESSERA_ASSIGN_OR_RETURN(Tensor large, UploadLarge(loader, constant));
    return Weight{RuntimeInternals::OnQueueOf(context_, std::move(large)), {constant}};
  });
}

absl::StatusOr<Tensors> DeviceCache::Pack(const Plan& plan, const SharedTensors& constants) {
  Tensors slots;
  for (const auto& [slot, constant] : constants) {
    TESSERA_ASSIGN_OR_RETURN(const std::shared_ptr<const Weight> unpacked, Uploaded(constant));
    TESSERA_ASSIGN_OR_RETURN(Tensor view, unpacked->tensor.View(plan.problem().tensor(slot)));
    slots.emplace(slot, std::move(view));
  }
  TESSERA_ASSIGN_OR_RETURN(const Context loader, Loader());
  return plan.Pack(loader, slots);
}

absl::StatusOr<Weights> DeviceCache::Packed(const Plan& plan, const SharedTensors& constants) {
  Weights weights;
  std::optional<Tensors> packed;  // All of them, computed when the first is missing.
  for (const Packing& packing : plan.packings().results) {
    Fingerprint key;
    key.Add(packing.digest);
    std::vector<SharedTensor> sources;
    for (const std::string& slot : packing.slots)
      key.Add(sources.emplace_back(constants.at(slot)).get());
    const auto make = [&]() -> absl::StatusOr<Weight> {
      if (!packed.has_value()) {
        TESSERA_ASSIGN_OR_RETURN(packed, Pack(plan, constants));
      }
      return Weight{packed->at(packing.temporary), std::move(sources)};
    };
    TESSERA_ASSIGN_OR_RETURN(weights.emplace_back(), weights_.Get(key.bytes(), make));
  }
  return weights;
}

}  // namespace tessera::graph
