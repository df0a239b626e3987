// The cases of `tessera conform`: those given, a tier's, or random ones.

#ifndef TESSERA_TOOLS_COMMANDS_CONFORM_WORKLIST_H_
#define TESSERA_TOOLS_COMMANDS_CONFORM_WORKLIST_H_

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/check/known_failures.h"
#include "conformance/check/parallel_check.h"
#include "conformance/report/report.h"
#include "tools/commands/commands.h"

namespace tessera {

struct Worklist {
  // Its results only describe their cases. It has no goals yet.
  conformance::Report report;
  std::vector<conformance::BatchRange> batches;  // Of those results.
  // In place of the two above: each call gives the next cases that share programs, or none.
  std::function<std::vector<conformance::Result>()> random;
  bool has_goals = false;
  conformance::KnownFailures known;
};

// Opens the device and closes it again.
absl::StatusOr<Worklist> MakeWorklist(const CommonFlags& common, const ConformFlags& flags);

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_CONFORM_WORKLIST_H_
