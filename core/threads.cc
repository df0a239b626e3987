#include "core/threads.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace tessera {

size_t CoreCount() { return std::max(std::thread::hardware_concurrency(), 1U); }

void ParallelFor(size_t count, size_t threads, absl::FunctionRef<void(size_t)> work) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr thrown;
  const auto take_turns = [&] {
    try {
      for (size_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      next = count;
      const std::lock_guard lock(mutex);
      thrown = std::current_exception();
    }
  };
  std::vector<std::jthread> helpers;
  try {
    while (helpers.size() + 1 < std::min(count, threads)) helpers.emplace_back(take_turns);
  } catch (const std::system_error&) {
    // Those that have started are enough.
  }
  take_turns();
  helpers.clear();
  if (thrown != nullptr) std::rethrow_exception(thrown);
}

}  // namespace tessera
