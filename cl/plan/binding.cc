#include "cl/plan/binding.h"

#include <numeric>

#include "core/status.h"

namespace tessera {

absl::Status Binding::Run(Events wait_for, Event* done) const {
  if (kernels().empty()) return context().EnqueueBarrier(wait_for, done);
  // The context keeps commands in order, so the first kernel's wait and the last one's event do.
  int64_t left = launch_count();
  return ForEachLaunch([&](const Kernel& kernel) {
    return kernel.Enqueue(std::exchange(wait_for, {}), --left == 0 ? done : nullptr);
  });
}

absl::Status Binding::ForEachLaunch(absl::FunctionRef<absl::Status(const Kernel&)> visit) const {
  const auto& [context, temporaries, kernels, repeats, launches] = *state_;
  for (size_t first = 0, end = 0; first < kernels.size(); first = end) {
    while (end < kernels.size() && repeats[end] == repeats[first]) ++end;
    for (int64_t round = 0; round < repeats[first]; ++round) {
      for (size_t i = first; i < end; ++i) TESSERA_RETURN_IF_ERROR(visit(kernels[i]));
    }
  }
  return absl::OkStatus();
}

int64_t Binding::launch_count() const {
  return std::reduce(state_->repeats.begin(), state_->repeats.end());
}

}  // namespace tessera
