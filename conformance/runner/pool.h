// Checks cases in worker processes. Drivers build one program at a time in a process, and take that
// process with them when they crash.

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

  // These may be unset, and are called from any thread.
  std::function<bool()> interrupted;
  std::function<void(absl::string_view lines)> on_output;  // What workers print.
  // A worker that fails as it exits, as after a sanitizer's report, has no case to blame.
  std::function<void(const absl::Status&)> on_bad_exit;
};

// One process at a time, started when a case needs it. The process dies with the thread that
// started it.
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

struct Task {
  size_t index = 0;
  conformance::Result described;
};

struct Tasks {
  // The next cases that share programs, or none at the end. Called on one thread at a time.
  std::function<absl::StatusOr<std::vector<Task>>()> next;
  // Only one of these two runs at a time.
  std::function<absl::Status(const Task&, conformance::Result)> done;
  std::function<void()> tick;
  double seconds = std::numeric_limits<double>::infinity();  // No case starts after this long.
};

absl::Status CheckAll(const PoolOptions& options, const Tasks& tasks);

}  // namespace tessera::runner

#endif  // TESSERA_CONFORMANCE_RUNNER_POOL_H_
