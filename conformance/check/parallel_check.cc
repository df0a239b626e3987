#include "conformance/check/parallel_check.h"

#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "core/threads.h"

namespace tessera::conformance {
namespace {

bool SharePrograms(const Case& a, const Case& b) {
  const auto type = [](const Case& c) { return c.problem.tensors().begin()->second.dtype; };
  return a.variant && a.variant == b.variant && a.problem.op().name() == b.problem.op().name() &&
         type(a) == type(b);
}

}  // namespace

std::vector<BatchRange> BatchRangesOf(std::span<const Case> cases) {
  std::vector<BatchRange> batches;
  for (size_t i = 0; i < cases.size(); ++i) {
    if (i == 0 || !SharePrograms(cases[i - 1], cases[i])) batches.push_back({.begin = i});
    batches.back().end = i + 1;
  }
  return batches;
}

std::vector<Case> FilterCases(std::vector<Case> cases, absl::string_view text) {
  std::erase_if(cases, [&](const Case& c) { return !absl::StrContains(FormatCase(c), text); });
  return cases;
}

std::vector<Result> CheckInParallel(const Context& context, std::span<const Case> cases,
                                    const ParallelCheckOptions& options) {
  const std::vector<BatchRange> batches = BatchRangesOf(cases);
  std::vector<Result> results(cases.size());
  const size_t wanted = options.threads > 0 ? options.threads : CoreCount();
  const size_t threads = context.info().thread_unsafe ? 1 : wanted;
  // On a shared queue every transfer would wait for the other threads' kernels.
  std::vector<std::optional<Context>> queues(threads);
  std::mutex progress_mutex;
  int64_t done = 0;
  ParallelFor(batches.size(), threads, [&](size_t batch, size_t thread) {
    std::optional<Context>& own = queues[thread];
    if (!own) own = context.WithNewQueue().value_or(context);
    for (size_t i = batches[batch].begin; i < batches[batch].end; ++i) {
      results[i] = Check(*own, cases[i], {.seed = options.seed});
      const std::lock_guard lock(progress_mutex);
      if (options.progress) options.progress(results[i], ++done, std::ssize(cases));
    }
  });
  return results;
}

}  // namespace tessera::conformance
