// A pool of worker processes that check cases. Threads would not do: drivers build one program at a
// time in a process, and take that process with them when they crash. Here a crash or a hang fails
// one case, and a new worker goes on with the next.
//
//   std::vector<Task> batch = {{.index = 0, .described = conformance::Describe(c)}};
//   TESSERA_RETURN_IF_ERROR(CheckAll(
//       {.command = {tessera_path, "conform-worker"}, .jobs = 4, .timeout_seconds = 300},
//       {.next = [&] { return std::exchange(batch, {}); },
//        .done = [&](const Task& task, conformance::Result result) {
//          results[task.index] = std::move(result);
//          return absl::OkStatus();
//        }}));
//
// serve.h is the workers' side, and protocol.h has the messages between the two.

#ifndef TESSERA_CONFORMANCE_RUNNER_POOL_H_
#define TESSERA_CONFORMANCE_RUNNER_POOL_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "conformance/check/check.h"
#include "conformance/check/result.h"
#include "conformance/runner/process.h"

namespace tessera::runner {

struct PoolOptions {
  std::vector<std::string> command;  // Of a program that calls Serve.
  std::vector<std::string> environment = Environment();
  std::string device;  // If set, the DeviceKey that each worker must find.
  int jobs = 1;
  double timeout_seconds = std::numeric_limits<double>::infinity();  // For each case.
  uint64_t seed = conformance::kDefaultSeed;
  bool twice = false;
  bool times = false;

  // These may be unset, and are called from any thread.
  std::function<bool()> interrupted;
  std::function<void(absl::string_view lines)> on_output;  // What workers print.
  // A worker that fails as it exits, as after a sanitizer's report, has no case to blame.
  std::function<void(const absl::Status&)> on_bad_exit;
};

// The parent's handle on one worker process, which is started when a case needs it and again after
// it has died. The process dies with the thread that started it.
class Worker {
 public:
  Worker(const PoolOptions& options, std::function<bool()> cancelled)
      : options_(options), process_(options.on_output, std::move(cancelled)) {}

  // `described` is as from conformance::Describe. A crash or a hang is a failed Result. An error
  // means that the run cannot go on: it is interrupted (Cancelled), no process starts, or files
  // cannot be saved.
  absl::StatusOr<conformance::Result> Check(conformance::Result described,
                                            const std::string& save_in = "");

  void Finish();

 private:
  absl::Status Start();
  absl::Status StartOnce();

  const PoolOptions& options_;
  Process process_;
};

// Calls `work` on `options.jobs` threads, or as many as can start, each with a Worker, and `tick`
// on this one several times a second. The first error stops them all.
absl::Status WithWorkers(const PoolOptions& options, absl::FunctionRef<absl::Status(Worker&)> work,
                         absl::FunctionRef<void()> tick);

// One case to check. `described` names it, and `index` is the caller's own number for it.
struct Task {
  size_t index = 0;
  conformance::Result described;
};

// Where CheckAll gets its cases, and where it sends their results.
struct Tasks {
  // The next cases that share programs, or none at the end. Listing them may be slow, so all
  // workers' threads may call it at once.
  std::function<absl::StatusOr<std::vector<Task>>()> next;
  // `done` takes each result, and `tick` is called several times a second, to show progress. Only
  // one of the two runs at a time.
  std::function<absl::Status(const Task&, conformance::Result)> done;
  std::function<void()> tick;
  double seconds = std::numeric_limits<double>::infinity();  // No case starts after this long.
};

// Checks batches on all workers until there are none left, the time is up, or there is an error.
absl::Status CheckAll(const PoolOptions& options, const Tasks& tasks);

}  // namespace tessera::runner

#endif  // TESSERA_CONFORMANCE_RUNNER_POOL_H_
