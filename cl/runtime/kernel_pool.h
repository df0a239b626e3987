// Lends cl_kernel objects, and takes them back for the next binding. A model binds hundreds for
// each shape, and pocl searches a list of all its program's kernels to release one.

#ifndef TESSERA_CL_RUNTIME_KERNEL_POOL_H_
#define TESSERA_CL_RUNTIME_KERNEL_POOL_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/runtime/handle.h"
#include "cl/runtime/kernel.h"

namespace tessera {

// Any thread may use it. Its loans keep it alive.
class KernelPool : public std::enable_shared_from_this<KernelPool> {
 public:
  KernelPool() = default;
  KernelPool(const KernelPool&) = delete;
  KernelPool& operator=(const KernelPool&) = delete;
  ~KernelPool();

  // Its arguments are left over from an earlier use.
  absl::StatusOr<SharedKernel> Lend(const BuiltKernel& built);

 private:
  std::mutex mutex_;
  std::vector<KernelHandle> all_;  // Oldest first.
  std::map<std::pair<cl_program, std::string>, std::vector<cl_kernel>> idle_;
};

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_KERNEL_POOL_H_
