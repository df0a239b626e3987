// Triage of a sweep's failures: each is shrunk, and its tensors and kernels are saved.

#ifndef TESSERA_CONFORMANCE_RUNNER_TRIAGE_H_
#define TESSERA_CONFORMANCE_RUNNER_TRIAGE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "conformance/check/result.h"
#include "conformance/groups/groups.h"
#include "conformance/report/folder.h"
#include "conformance/runner/pool.h"

namespace tessera::runner {

struct TriageOptions {
  conformance::ReportFolder report;  // If its path is empty, nothing is saved.
  uint64_t seed = 0;
  double seconds = 60;  // No smaller case is tried after this long.
  std::vector<std::string> repro_flags;
  // Of the sweep's groups. A failure is not shrunk into another group, whose fault it would show.
  std::vector<conformance::Rule> rules;
};

// The indices in `results` of up to `count` failures: the example of each group, and then further
// members of each in turn.
std::vector<size_t> ChooseFailures(std::span<const conformance::Result> results,
                                   std::span<const conformance::FailureGroup> groups, size_t count);

// Shrinks and saves one failure. Returns it with its shrunk_line and saved_in filled in.
absl::StatusOr<conformance::Result> TriageFailure(Worker& worker, conformance::Result failure,
                                                  const TriageOptions& options);

// The same for each of the `chosen` results, in place and on all workers. One whose files an
// earlier run has saved is left as it is, and is not `fresh`. `done` runs on one thread at a time.
absl::Status TriageFailures(const PoolOptions& pool, std::span<const size_t> chosen,
                            std::span<conformance::Result> results, const TriageOptions& options,
                            absl::FunctionRef<absl::Status(size_t index, bool fresh)> done);

}  // namespace tessera::runner

#endif  // TESSERA_CONFORMANCE_RUNNER_TRIAGE_H_
