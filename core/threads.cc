#include "core/threads.h"

#include <algorithm>
#include <atomic>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace tessera {

size_t CoreCount() { return std::max(std::thread::hardware_concurrency(), 1U); }

ThreadPool::ThreadPool(size_t threads, std::function<void(size_t)> task) : task_(std::move(task)) {
  threads_.reserve(threads);
  try {
    while (size() < threads) threads_.emplace_back([this, thread = size()] { RunTask(thread); });
  } catch (const std::system_error& error) {
    start_error_ = error.what();
  }
}

void ThreadPool::RunTask(size_t thread) {
  std::exception_ptr thrown;
  try {
    task_(thread);
  } catch (...) {
    thrown = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  if (thrown_ == nullptr) thrown_ = std::move(thrown);
  ++ended_;
  task_ended_.notify_all();
}

bool ThreadPool::WaitFor(std::chrono::milliseconds time) {
  std::unique_lock lock(mutex_);
  return task_ended_.wait_for(lock, time, [&] { return ended_ == size(); });
}

void ThreadPool::Join() {
  for (std::jthread& thread : threads_) {
    if (thread.joinable()) thread.join();
  }
  if (thrown_ != nullptr) std::rethrow_exception(std::exchange(thrown_, nullptr));
}

void ParallelFor(size_t count, size_t threads, absl::FunctionRef<void(size_t, size_t)> work) {
  std::atomic<size_t> next = 0;
  const auto take_indices = [&](size_t thread) {
    // If `work` throws, this leaves no index for the other threads.
    const absl::Cleanup stop = [&] { next = count; };
    for (size_t i = next++; i < count; i = next++) work(i, thread);
  };
  const size_t others = std::max<size_t>(std::min(count, threads), 1) - 1;
  ThreadPool pool(others, [&](size_t thread) { take_indices(thread + 1); });
  take_indices(0);
  pool.Join();
}

}  // namespace tessera
