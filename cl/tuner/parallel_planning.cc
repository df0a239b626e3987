#include "cl/tuner/parallel_planning.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

namespace tessera {

size_t PlanningThreads() { return std::max(1u, std::thread::hardware_concurrency()); }

std::vector<absl::StatusOr<Plan>> PlanInParallel(
    size_t count, absl::FunctionRef<absl::StatusOr<Plan>(size_t)> plan) {
  std::vector<absl::StatusOr<Plan>> plans(count);
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr thrown;
  const auto work = [&] {
    try {
      for (size_t i = next++; i < count; i = next++) plans[i] = plan(i);
    } catch (...) {
      next = count;
      const std::lock_guard lock(mutex);
      thrown = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (size_t started = 1; started < std::min(count, PlanningThreads()); ++started) {
      try {
        helpers.emplace_back(work);
      } catch (const std::system_error&) {
        break;
      }
    }
    work();
  }
  if (thrown != nullptr) std::rethrow_exception(thrown);
  return plans;
}

}  // namespace tessera
