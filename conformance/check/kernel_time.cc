#include "conformance/check/kernel_time.h"

#include <algorithm>
#include <vector>

#include "cl/plan/timer.h"
#include "core/status.h"

namespace tessera::conformance {

absl::StatusOr<std::optional<KernelTime>> TimeKernels(const Binding& binding) {
  // The shorter a sample is, the likelier that other work leaves it alone.
  TESSERA_ASSIGN_OR_RETURN(
      Timing timing,
      TimeBinding(binding,
                  {.min_samples = 9, .max_samples = 31, .seconds = 0.02, .runs_per_sample = 1}));
  std::vector<double>& samples = timing.samples_us;
  if (samples.empty()) return std::nullopt;
  std::ranges::sort(samples);
  return KernelTime{.us = samples.front(),
                    .noise_us = samples[3 * samples.size() / 4] - samples.front()};
}

}  // namespace tessera::conformance
