#include "cl/plan/binding.h"

#include "core/status.h"

namespace tessera {

absl::Status Binding::Run(Events wait_for, Event* done) const {
  if (kernels_.empty()) return context_.EnqueueBarrier(wait_for, done);
  // The context keeps commands in order, so the first kernel's wait and the last one's event do.
  for (const Kernel& kernel : kernels_) {
    TESSERA_RETURN_IF_ERROR(kernel.Enqueue(&kernel == &kernels_.front() ? wait_for : Events(),
                                           &kernel == &kernels_.back() ? done : nullptr));
  }
  return absl::OkStatus();
}

}  // namespace tessera
