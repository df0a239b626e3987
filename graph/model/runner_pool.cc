#include "graph/model/runner_pool.h"

#include <algorithm>

#include "core/status.h"

namespace tessera::graph {

RunnerPool::RunnerPool(Compiler& compiler)
    : compiler_(compiler),
      slots_{std::make_shared<Slot>(compiler.device.context(), compiler, /*is_own=*/true)} {}

absl::StatusOr<RunnerPool::Lease> RunnerPool::Any() {
  const Context& context = compiler_.device.context();
  if (context.info().thread_unsafe) return On(context);
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Slot>& slot : slots_) {
    if (!slot->own) continue;
    if (std::unique_lock turn(slot->mutex, std::try_to_lock); turn)
      return Lease(slot, std::move(turn));
  }
  TESSERA_ASSIGN_OR_RETURN(const Context other, context.WithNewQueue());
  const auto slot = std::make_shared<Slot>(other, compiler_, /*is_own=*/true);
  slots_.push_back(slot);
  return Lease(slot, std::unique_lock(slot->mutex, std::try_to_lock));
}

RunnerPool::Lease RunnerPool::On(const Context& context) {
  // A caller may make a queue for each request, and each runner has activations of its own.
  constexpr int kMostCallersQueues = 16;
  const auto is_callers = [](const std::shared_ptr<Slot>& slot) { return !slot->own; };
  std::unique_lock lock(mutex_);
  auto found = std::ranges::find(slots_, context.queue(), [](const std::shared_ptr<Slot>& slot) {
    return slot->runner.context().queue();
  });
  if (found == slots_.end()) {
    if (std::ranges::count_if(slots_, is_callers) >= kMostCallersQueues)
      slots_.erase(std::ranges::find_if(slots_, is_callers));
    found = slots_.insert(found, std::make_shared<Slot>(context, compiler_, /*is_own=*/false));
  }
  const std::shared_ptr<Slot> slot = *found;
  if (!slot->own) slots_.splice(slots_.end(), slots_, found);
  lock.unlock();
  return {slot, std::unique_lock(slot->mutex)};
}

}  // namespace tessera::graph
