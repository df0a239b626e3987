// Timing a binding on its device.
//
// A sample is several runs back to back, from the start of the first kernel to the end of the last,
// divided by the runs. If the host enqueues more slowly than the device runs, the runs queue up
// behind a delay kernel, so that no gaps between them are timed. The samples follow a warm-up
// without a pause, and caches are left warm.

#ifndef TESSERA_CL_PLAN_TIMER_H_
#define TESSERA_CL_PLAN_TIMER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/plan/binding.h"

namespace tessera {

struct TimingOptions {
  // As many samples are taken as fit `seconds`, within these limits.
  int min_samples = 5;
  int max_samples = 50;
  double seconds = 0.1;
  // Runs in a sample. 0 picks enough for about two milliseconds. A sample has at most 64 launches.
  int runs_per_sample = 0;
  bool per_kernel = false;
};

// All times are for one run. A binding without kernels gives zeros.
struct Timing {
  struct KernelTime {
    std::string name;
    double median_us = 0;
  };

  double median_us = 0;
  double min_us = 0;
  double spread_us = 0;  // Between the samples' quartiles.
  // On the host's clock, from the first enqueue to the end of the last of a sample's worth of runs,
  // with nothing held back.
  double wall_us = 0;
  double enqueue_us = 0;  // The part of wall_us spent enqueueing.
  int samples = 0;
  int runs_per_sample = 0;
  std::vector<double> samples_us;  // In the order taken.
  // If asked for. Taken in separate runs, since an event on each kernel slows the whole.
  std::vector<KernelTime> kernels;
};

// Runs the binding many times, on a profiling queue of its own, after all earlier work has
// finished. A bad index is no error here, as only times come back.
absl::StatusOr<Timing> TimeBinding(const Binding& binding, const TimingOptions& options = {});

}  // namespace tessera

#endif  // TESSERA_CL_PLAN_TIMER_H_
