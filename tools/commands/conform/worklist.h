// The worklist of `tessera conform`: the cases that were given, a tier's, or random ones.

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
  // The report to be filled in. So far its results only name their cases, and it has no goals.
  conformance::Report report;
  std::vector<conformance::BatchRange> batches;  // Of those results.
  // Further batches, which are slow to list, and so are listed as workers need them. Several
  // threads may call `list_batch` at once, with a number below the count. A batch may be empty.
  size_t lazy_batches = 0;
  std::function<std::vector<conformance::Result>(size_t batch)> list_batch;
  // For --random, in place of those above. Each call gives the next batch, which may be empty.
  std::function<std::vector<conformance::Result>()> random;
  bool has_goals = false;
  conformance::KnownFailures known;
};

// Opens the device and, unless it draws from sweep lines, closes it again.
absl::StatusOr<Worklist> MakeWorklist(CommonFlags common, const ConformFlags& flags);

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_CONFORM_WORKLIST_H_
