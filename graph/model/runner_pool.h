// A model's runners: one for each queue that it runs on. Any thread may call it.

#ifndef TESSERA_GRAPH_MODEL_RUNNER_POOL_H_
#define TESSERA_GRAPH_MODEL_RUNNER_POOL_H_

#include <list>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/statusor.h"
#include "graph/model/runner.h"

namespace tessera::graph {

class RunnerPool {
  struct Slot {
    Slot(const Context& context, Compiler& compiler, bool is_own)
        : runner(context, compiler), own(is_own) {}

    std::mutex mutex;
    Runner runner;
    const bool own;  // Its queue is the model's, or was made by the pool.
  };

 public:
  // The sole use of a runner.
  class Lease {
   public:
    Runner& operator*() const { return slot_->runner; }
    Runner* operator->() const { return &slot_->runner; }

   private:
    friend class RunnerPool;
    Lease(std::shared_ptr<Slot> slot, std::unique_lock<std::mutex> lock)
        : slot_(std::move(slot)), lock_(std::move(lock)) {}

    std::shared_ptr<Slot> slot_;
    std::unique_lock<std::mutex> lock_;
  };

  explicit RunnerPool(Compiler& compiler);

  // That of the model's queue, or of another queue if it is in use. It never waits for a run.
  absl::StatusOr<Lease> Any();
  // That of this queue, when it is free.
  Lease On(const Context& context);

 private:
  Compiler& compiler_;
  std::mutex mutex_;  // Guards the list.
  // The model's comes first, and callers' queues in the order of their last use.
  std::list<std::shared_ptr<Slot>> slots_;
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_MODEL_RUNNER_POOL_H_
