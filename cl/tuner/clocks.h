// The tuner's search, with its time sources as arguments so that tests need no real timings.

#ifndef TESSERA_CL_TUNER_CLOCKS_H_
#define TESSERA_CL_TUNER_CLOCKS_H_

#include <functional>

#include "absl/status/statusor.h"
#include "cl/plan/plan.h"
#include "cl/plan/timer.h"
#include "cl/tuner/tuner.h"

namespace tessera {

struct Clocks {
  std::function<double()> seconds;  // Since any fixed moment.
  std::function<absl::StatusOr<Timing>(const Plan&, const Tensors&, const TimingOptions&)> time;
};

absl::StatusOr<TuneResult> TuneWithClocks(const Context& context, const Problem& problem,
                                          const Implementation& implementation,
                                          const TuneOptions& options, const Clocks& clocks);

}  // namespace tessera

#endif  // TESSERA_CL_TUNER_CLOCKS_H_
