// What Tessera's other layers need of a Context and a Tensor, and users are not promised.

#ifndef TESSERA_CL_RUNTIME_INTERNALS_H_
#define TESSERA_CL_RUNTIME_INTERNALS_H_

#include <memory>
#include <mutex>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cl/abi/kernel_source.h"
#include "cl/runtime/context.h"
#include "cl/runtime/handle.h"
#include "cl/runtime/tensor.h"

namespace tessera {

struct Backlog;

// A scope for kernels' errors. While it lives, this thread's waits on the context's queue report
// only on the kernels that it enqueues meanwhile, and no other wait does. It is for calls that
// enqueue and then wait.
class ErrorScope {
 public:
  // Faults are no error where the results are thrown away. Aborts always are.
  enum class Faults { kReport, kIgnore };

  explicit ErrorScope(Context context, Faults faults = Faults::kReport);
  ErrorScope(const ErrorScope&) = delete;
  ErrorScope& operator=(const ErrorScope&) = delete;
  ~ErrorScope();

 private:
  Context context_;
  std::shared_ptr<Backlog> outer_;
};

struct RuntimeInternals {
  static ErrorMonitor& MonitorOf(const Context& context) { return *context.monitor_; }
  // Waits for the queue, and leaves its kernels' errors to the next wait.
  static absl::Status Drain(const Context& context);
  // Calls `launch`, whose kernels only prepare for runs. A thread that has made no run of its own
  // gets other threads' errors from Finish, and this leaves it so.
  static absl::Status Prepare(const Context& context, absl::FunctionRef<absl::Status()> launch);
  // Makes the next command run after all earlier ones. Free on an in-order queue.
  static absl::Status KeepOrder(const Context& context);
  // Locked only where the driver breaks if two threads build, make or release kernels at once.
  static std::unique_lock<std::recursive_mutex> LockIfThreadUnsafe(const DeviceInfo& device);
  // From the cache, or built. A build failure carries the compiler's log.
  static absl::StatusOr<ProgramHandle> GetProgram(const Context& context,
                                                  const KernelSource& source);
  // The result of `check`, which runs only the first time that the context sees `name`. As a
  // shortage may pass, one that gives ResourceExhausted runs up to twice more, in later calls.
  static absl::Status CheckOnce(const Context& context, absl::string_view name,
                                absl::FunctionRef<absl::Status()> check);

  // The buffer, or else the 2D image.
  static cl_mem Underlying(const Tensor& tensor) {
    return tensor.buffer() != nullptr ? tensor.buffer() : tensor.memory();
  }
  static const MemoryOrigin& Origin(const Tensor& tensor) { return tensor.origin_; }
  // Where the elements lie from the origin: info(), but with the pitch of a 2D image over a buffer.
  static TensorInfo MemoryLayout(const Tensor& tensor) { return tensor.MemoryLayout(); }
  // Whether the memory's flags let kernels use it so.
  static bool Allows(const Tensor& tensor, Access access) { return tensor.Allows(access); }
  // As Tensor::View, for a kernel's argument, which may have any rank or be any selection of a 2D
  // image's whole rows. Checks only that it fits the memory.
  static absl::StatusOr<Tensor> KernelView(const Tensor& tensor, TensorInfo info) {
    return tensor.KernelView(std::move(info));
  }
};

// These classify an error of Kernel::Create, even after context was added to its message.
bool IsBuildFailure(const absl::Status& status);
bool IsPastKernelsGroupLimit(const absl::Status& status);

// The flags for new memory that make a shortage an error at once, and not an abort later.
inline cl_mem_flags EagerAllocation(const DeviceInfo& device) {
  return device.allocates_lazily ? CL_MEM_ALLOC_HOST_PTR : 0;
}

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_INTERNALS_H_
