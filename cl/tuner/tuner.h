// Searches a problem's variants for one that is faster than the heuristic's choice.
//
// Candidates are timed briefly on scratch tensors, the most promising first. The fastest few whose
// outputs match the simplest variant's are then timed again in rounds, in turn with the heuristic's
// choice. One of them wins only if it leads by more than the noise of those rounds.

#ifndef TESSERA_CL_TUNER_TUNER_H_
#define TESSERA_CL_TUNER_TUNER_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/recipe.h"
#include "cl/plan/tuning_table.h"
#include "cl/runtime/context.h"
#include "core/ops/problem.h"
#include "core/ops/variant.h"

namespace tessera {

enum class Effort {
  kQuick,       // 8 candidates.
  kNormal,      // 32 candidates.
  kExhaustive,  // All of them.
};

struct TuneOptions {
  Effort effort = Effort::kNormal;
  // No candidate is started once three quarters of this has passed. The rest is for checking and
  // confirming the best so far, which is never cut short.
  std::optional<double> budget_seconds;
  // Called after each candidate.
  std::function<void(int done, int total)> progress;
};

struct TuneResult {
  // For TuningTable::Set. Holds the heuristic's choice unless `improved`.
  TuningEntry entry;
  bool improved = false;
  int tried = 0;  // Candidates, not counting the heuristic's choice.
  // One for each candidate that failed to build or run.
  std::vector<std::string> failures;
  // One for each that was fast but gave a wrong output, which is a bug in Tessera or the driver.
  std::vector<std::string> mismatches;
};

// Takes a family's ImplementationOf(op), or FindImplementation's result. Other work on the device
// disturbs the timings.
absl::StatusOr<TuneResult> Tune(const Context& context, const Problem& problem,
                                const Implementation& implementation,
                                const TuneOptions& options = {});

}  // namespace tessera

#endif  // TESSERA_CL_TUNER_TUNER_H_
