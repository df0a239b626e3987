#include "tessera/c_api/queues.h"

#include <algorithm>

#include "core/status.h"

namespace tessera::c_api {

absl::Status OrderQueues(const Context& earlier, const Context& later) {
  Event done;
  TESSERA_RETURN_IF_ERROR(earlier.EnqueueBarrier({}, &done));
  return later.EnqueueBarrier({&done, 1});
}

bool OtherQueues::Add(const Tensor& tensor) {
  const Context& home = tensor.context();
  if (home.queue() == own_.queue()) return false;
  if (home.get() == own_.get() && std::ranges::count(others_, home.queue(), &Context::queue) == 0)
    others_.push_back(&home);
  return true;
}

absl::Status OtherQueues::BeforeRun() const {
  for (const Context* other : others_) TESSERA_RETURN_IF_ERROR(OrderQueues(*other, own_));
  return absl::OkStatus();
}

absl::Status OtherQueues::AfterRun() const {
  for (const Context* other : others_) TESSERA_RETURN_IF_ERROR(OrderQueues(own_, *other));
  return absl::OkStatus();
}

}  // namespace tessera::c_api
