#include "cl/runtime/kernel_pool.h"

#include "cl/runtime/built_kernel.h"
#include "core/status.h"

namespace tessera {

// pocl's list has the newest first.
KernelPool::~KernelPool() {
  while (!all_.empty()) all_.pop_back();
}

absl::StatusOr<SharedKernel> KernelPool::Lend(const BuiltKernel& built) {
  std::unique_lock lock(mutex_);
  std::vector<cl_kernel>& idle = idle_[{built.program.program.get(), built.program.kernel_name}];
  if (idle.empty()) {
    TESSERA_ASSIGN_OR_RETURN(KernelHandle made, built.NewKernel());
    idle.push_back(all_.emplace_back(std::move(made)).get());
  }
  cl_kernel kernel = idle.back();
  idle.pop_back();
  lock.unlock();
  return SharedKernel(kernel, [pool = shared_from_this(), &idle](cl_kernel returned) {
    const std::lock_guard returning(pool->mutex_);
    idle.push_back(returned);
  });
}

}  // namespace tessera
