// Checks many cases on the threads of this process. conformance/runner does the same in worker
// processes, which survives a driver's crash.
//
// Compiling is most of the cost, and neighbouring cases with the same operator, type and variant
// share programs. So each such batch of cases stays together, on one thread.

#ifndef TESSERA_CONFORMANCE_CHECK_PARALLEL_CHECK_H_
#define TESSERA_CONFORMANCE_CHECK_PARALLEL_CHECK_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "absl/strings/string_view.h"
#include "cl/runtime/context.h"
#include "conformance/check/check.h"
#include "conformance/check/result.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

// The cases from `begin` up to, not including, `end`.
struct BatchRange {
  size_t begin = 0;
  size_t end = 0;
};

// Splits the list into batches of neighbours that share programs.
std::vector<BatchRange> BatchRangesOf(std::span<const Case> cases);

// The cases whose lines contain `text`.
std::vector<Case> FilterCases(std::vector<Case> cases, absl::string_view text);

struct ParallelCheckOptions {
  uint64_t seed = kDefaultSeed;
  int threads = 0;  // 0 is one for each core.
  // Called as each case ends, never from two threads at once. `done` counts this case.
  std::function<void(const Result& result, int64_t done, int64_t total)> progress;
};

// One result for each case, in the same order.
std::vector<Result> CheckInParallel(const Context& context, std::span<const Case> cases,
                                    const ParallelCheckOptions& options = {});

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_PARALLEL_CHECK_H_
