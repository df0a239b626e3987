// The one place where Tessera starts threads for parallel work.
//
// Most callers want ParallelMap:
//
//   const std::vector<absl::StatusOr<Plan>> plans =
//       ParallelMap(problems.size(), [&](size_t i) { return PlanCase(context, {problems[i]}); });
//
// The system may refuse to start a thread, as it does under a tight ulimit. The work then goes on
// with fewer threads. An exception on any thread is thrown again on the caller's.

#ifndef TESSERA_CORE_THREADS_H_
#define TESSERA_CORE_THREADS_H_

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"

namespace tessera {

// At least 1.
size_t CoreCount();

// Threads that each run one task to its end. They live only as long as the pool, so the library
// leaves no thread behind in a process that forks or unloads it. The destructor waits for them.
class ThreadPool {
 public:
  // Calls `task` on each of `threads` new threads, or on as many as start. They count from 0.
  ThreadPool(size_t threads, std::function<void(size_t thread)> task);

  // The number of threads that started, and the system's reason if that is fewer than were wanted.
  size_t size() const { return threads_.size(); }
  const std::string& start_error() const { return start_error_; }

  // Returns whether all tasks have ended within the time.
  bool WaitFor(std::chrono::milliseconds time);
  // Waits for all tasks, and throws the first exception that ended one.
  void Join();

 private:
  void RunTask(size_t thread);

  const std::function<void(size_t)> task_;
  std::string start_error_;
  std::mutex mutex_;
  std::condition_variable task_ended_;
  size_t ended_ = 0;
  std::exception_ptr thrown_;
  std::vector<std::jthread> threads_;  // Last, so that they end before the other members do.
};

// Calls `work` once for each index below `count`, on up to `threads` threads, which take the
// indices in ascending order. `thread` tells them apart, for state that each keeps. The caller's is
// thread 0, so all is done even if no other can start. After an exception no more calls begin.
void ParallelFor(size_t count, size_t threads,
                 absl::FunctionRef<void(size_t index, size_t thread)> work);

// Returns work(0), work(1) and so on, computed by ParallelFor on all cores.
template <typename Work, typename Result = std::invoke_result_t<const Work&, size_t>>
std::vector<Result> ParallelMap(size_t count, const Work& work) {
  static_assert(!std::is_same_v<Result, bool>, "threads cannot share a std::vector<bool>");
  std::vector<Result> results(count);
  ParallelFor(count, CoreCount(), [&](size_t i, size_t /*thread*/) { results[i] = work(i); });
  return results;
}

}  // namespace tessera

#endif  // TESSERA_CORE_THREADS_H_
