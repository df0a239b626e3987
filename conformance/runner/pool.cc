#include "conformance/runner/pool.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "conformance/runner/protocol.h"
#include "core/status.h"
#include "core/threads.h"

namespace tessera::runner {
namespace {

using conformance::Cause;
using conformance::Result;

// Opening or closing a device gets this long, however short the timeout for a case is.
constexpr double kDeviceSeconds = 300;
// A device may be slow to recover from the last worker's fault.
constexpr int kStartAttempts = 3;
constexpr auto kStartPause = std::chrono::milliseconds(500);
constexpr auto kTick = std::chrono::milliseconds(200);

}  // namespace

absl::Status Worker::StartOnce() {
  TESSERA_RETURN_IF_ERROR(process_.Start(options_.command, options_.environment));
  TESSERA_ASSIGN_OR_RETURN(const std::string ready, process_.Receive(kDeviceSeconds));
  if (options_.device.empty() || ready == kReady + options_.device) return absl::OkStatus();
  process_.Kill();
  return absl::InternalError("its device is not " + options_.device);
}

absl::Status Worker::Start() {
  absl::Status status;
  for (int attempt = 0; attempt < kStartAttempts; ++attempt) {
    std::this_thread::sleep_for(attempt * kStartPause);
    status = StartOnce();
    if (status.ok() || absl::IsCancelled(status)) return status;
  }
  return WithContext(
      options_.jobs > 1 ? "cannot start a worker; fewer --jobs may help" : "cannot start a worker",
      status);
}

absl::StatusOr<Result> Worker::Check(Result described, const std::string& save_in) {
  if (!process_.running()) TESSERA_RETURN_IF_ERROR(Start());
  const double start = Seconds();
  process_.Send(
      FormatRequest({described.line, options_.seed, options_.twice, save_in, options_.times,
                     std::isinf(options_.timeout_seconds) ? 0 : options_.timeout_seconds}));
  absl::StatusOr<std::string> answer = process_.Receive(options_.timeout_seconds);
  while (answer.ok() && answer->starts_with(kVariant)) {
    SetVariant(answer->substr(1), described);
    answer = process_.Receive(options_.timeout_seconds);
  }
  if (absl::IsCancelled(answer.status())) return answer.status();
  if (answer.ok()) {
    if (answer->starts_with(kFatalError)) return absl::InternalError(answer->substr(1));
    const bool last = answer->starts_with(kLastRecord);
    const bool read = (last || answer->starts_with(kRecord)) &&
                      ApplyRecord(answer->substr(1), {&described, 1}).ok();
    // A process whose driver has failed may never finish.
    if (!read || (last && described.outcome == conformance::Outcome::kFailed)) process_.Kill();
    if (last) Finish();
    if (read) return described;
    answer = absl::AbortedError("the worker's answer is garbled");
  }
  described.outcome = conformance::Outcome::kFailed;
  described.cause = absl::IsDeadlineExceeded(answer.status()) ? Cause::kHang : Cause::kCrash;
  described.message = std::string(answer.status().message());
  // A hang records its timeout, so that a resumed run with a longer one knows to try it again.
  described.seconds =
      described.cause == Cause::kHang ? options_.timeout_seconds : Seconds() - start;
  return described;
}

void Worker::Finish() {
  const absl::Status status = process_.Finish(kDeviceSeconds);
  if (!status.ok() && !absl::IsCancelled(status) && options_.on_bad_exit)
    options_.on_bad_exit(status);
}

absl::Status WithWorkers(const PoolOptions& options, absl::FunctionRef<absl::Status(Worker&)> work,
                         absl::FunctionRef<void()> tick) {
  std::mutex mutex;
  absl::Status first_error;
  std::atomic<bool> stop = false;
  const auto cancelled = [&] { return stop || (options.interrupted && options.interrupted()); };
  ThreadPool threads(std::max(options.jobs, 0), [&](size_t /*thread*/) {
    Worker worker(options, cancelled);
    // An error or an exception stops the other workers. The error is recorded first, so that their
    // Cancelled does not take its place.
    absl::Cleanup stop_others = [&] { stop = true; };
    if (const absl::Status status = work(worker); !status.ok()) {
      const std::lock_guard lock(mutex);
      first_error.Update(status);
      return;
    }
    worker.Finish();
    std::move(stop_others).Cancel();
  });
  if (threads.size() == 0 && options.jobs > 0)
    return absl::ResourceExhaustedError("cannot start a thread: " + threads.start_error());
  while (!threads.WaitFor(kTick)) tick();
  threads.Join();
  return first_error;
}

absl::Status CheckAll(const PoolOptions& options, const Tasks& tasks) {
  const double deadline = Seconds() + tasks.seconds;
  std::mutex done_mutex;
  const auto work = [&](Worker& worker) -> absl::Status {
    while (Seconds() < deadline) {
      TESSERA_ASSIGN_OR_RETURN(const std::vector<Task> run, tasks.next());
      if (run.empty()) break;
      for (const Task& task : run) {
        if (Seconds() >= deadline) break;
        TESSERA_ASSIGN_OR_RETURN(Result result, worker.Check(task.described));
        const std::lock_guard lock(done_mutex);
        TESSERA_RETURN_IF_ERROR(tasks.done(task, std::move(result)));
      }
    }
    return absl::OkStatus();
  };
  return WithWorkers(options, work, [&] {
    const std::lock_guard lock(done_mutex);
    if (tasks.tick) tasks.tick();
  });
}

}  // namespace tessera::runner
