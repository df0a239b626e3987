// A caching allocator for one queue. Memory that comes back is lent again at once, even while
// kernels still use it, because the next borrower's commands come after theirs on the queue.
//
// So a long chain of calls that never waits needs only the memory that is live at once, and does
// not pay a driver's allocation, or the page faults of new memory, at each call.

#ifndef TESSERA_CL_PLAN_MEMORY_POOL_H_
#define TESSERA_CL_PLAN_MEMORY_POOL_H_

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/status/statusor.h"
#include "cl/runtime/context.h"
#include "cl/runtime/tensor.h"

namespace tessera {

// Any thread may use it. It must be held by a shared_ptr.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
  struct Block {
    Tensor tensor;  // As it was last lent. Even copying a tensor costs calls to the driver.
    int64_t bytes = 0;
    // A download reports the errors of every thread that wrote to its memory, so each thread
    // reuses only its own.
    std::thread::id thread;
  };
  using Blocks = std::list<Block>;

 public:
  // Its end gives the memory back, so keep it until the last command on that is enqueued.
  class Lease {
   public:
    Lease(std::weak_ptr<MemoryPool> pool, Blocks block)
        : pool_(std::move(pool)), block_(std::move(block)) {}
    ~Lease();

    const Tensor& tensor() const { return block_.front().tensor; }

    // The memory will be freed instead. Call this when it may be used off the pool's queue, or
    // after the lease.
    void NeverReuse() { reusable_ = false; }

   private:
    std::weak_ptr<MemoryPool> pool_;
    Blocks block_;  // Just one, so that giving it back allocates nothing.
    std::atomic<bool> reusable_ = true;
  };

  explicit MemoryPool(Context context) : context_(std::move(context)) {}

  // As Tensor::Allocate, for a valid `info`. An image is never reused.
  absl::StatusOr<std::shared_ptr<Lease>> Lend(const TensorInfo& info);
  // Frees the memory that is not lent. That is otherwise at most a sixteenth of the device's.
  void Clear();

 private:
  absl::StatusOr<Blocks> Take(int64_t bytes);
  void TakeBack(Blocks& block);

  Context context_;
  std::mutex mutex_;  // Guards the two below.
  Blocks idle_;       // The latest first.
  int64_t idle_bytes_ = 0;
};

}  // namespace tessera

#endif  // TESSERA_CL_PLAN_MEMORY_POOL_H_
