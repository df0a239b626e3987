#include "cl/plan/binding.h"

#include <numeric>

#include "core/status.h"

namespace tessera {

absl::Status Binding::Run(Events wait_for, Event* done) const {
  if (kernels_.empty()) return context_.EnqueueBarrier(wait_for, done);
  // The context keeps commands in order, so the first kernel's wait and the last one's event do.
  int64_t left = launch_count();
  return ForEachLaunch([&](const Kernel& kernel) {
    return kernel.Enqueue(std::exchange(wait_for, {}), --left == 0 ? done : nullptr);
  });
}

absl::Status Binding::ForEachLaunch(absl::FunctionRef<absl::Status(const Kernel&)> visit) const {
  for (size_t first = 0, end = 0; first < kernels_.size(); first = end) {
    while (end < kernels_.size() && repeats_[end] == repeats_[first]) ++end;
    for (int64_t round = 0; round < repeats_[first]; ++round) {
      for (size_t i = first; i < end; ++i) TESSERA_RETURN_IF_ERROR(visit(kernels_[i]));
    }
  }
  return absl::OkStatus();
}

int64_t Binding::launch_count() const { return std::reduce(repeats_.begin(), repeats_.end()); }

}  // namespace tessera
