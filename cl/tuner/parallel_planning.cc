#include "cl/tuner/parallel_planning.h"

#include <algorithm>
#include <atomic>
#include <thread>

namespace tessera {

size_t PlanningThreads() { return std::max(1u, std::thread::hardware_concurrency()); }

std::vector<absl::StatusOr<Plan>> PlanInParallel(
    size_t count, absl::FunctionRef<absl::StatusOr<Plan>(size_t)> plan) {
  std::vector<absl::StatusOr<Plan>> plans(count);
  std::atomic<size_t> next = 0;
  std::vector<std::thread> threads(std::min(count, PlanningThreads()));
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (size_t i = next++; i < count; i = next++) plans[i] = plan(i);
    });
  }
  for (std::thread& thread : threads) thread.join();
  return plans;
}

}  // namespace tessera
