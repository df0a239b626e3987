// Access to the private parts of Context and Tensor, for Tessera's other layers. None of this is
// public API.

#ifndef TESSERA_CL_RUNTIME_INTERNALS_H_
#define TESSERA_CL_RUNTIME_INTERNALS_H_

#include <memory>
#include <mutex>
#include <span>
#include <string>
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

// Isolates the asynchronous errors of a call that enqueues kernels and then waits for them. While
// the scope lives, this thread's waits on the context's queue report only the errors of kernels
// enqueued within it. No other wait reports those.
class ErrorScope {
 public:
  // A kernel raises a fault on bad data, which may be ignored if the results are thrown away. An
  // abort, where the driver ends a kernel, is always reported.
  enum class Faults { kReport, kIgnore };

  explicit ErrorScope(Context context, Faults faults = Faults::kReport);
  ErrorScope(const ErrorScope&) = delete;
  ErrorScope& operator=(const ErrorScope&) = delete;
  ~ErrorScope();

 private:
  Context context_;
  std::shared_ptr<Backlog> outer_;
};

struct BuiltProgram {
  ProgramHandle program;
  std::string kernel_name;  // What the program calls the kernel that was asked for.
};

struct RuntimeInternals {
  static ErrorMonitor& MonitorOf(const Context& context) { return *context.monitor_; }
  // Waits for the queue, and leaves its kernels' errors to the next wait.
  static absl::Status Drain(const Context& context);
  // Calls `launch` for setup kernels, such as weight packing, which do not count as a run of this
  // thread's. That matters because Context::Finish reports every thread's errors to a caller that
  // has made no run.
  static absl::Status Prepare(const Context& context, absl::FunctionRef<absl::Status()> launch);
  // Makes the next command run after all earlier ones. Free on an in-order queue.
  static absl::Status KeepOrder(const Context& context);
  // Locked only where the driver breaks if two threads build, make or release kernels at once.
  static std::unique_lock<std::recursive_mutex> LockIfThreadUnsafe(const DeviceInfo& device);
  // From the cache, or built. A build failure carries the compiler's log.
  static absl::StatusOr<BuiltProgram> GetProgram(const Context& context,
                                                 const KernelSource& source);
  // The same for a caller that has the source's SourceDigest.
  static absl::StatusOr<BuiltProgram> GetProgram(const Context& context, const KernelSource& source,
                                                 absl::string_view digest);
  // Whether GetProgram would compile nothing.
  static bool HasProgram(const Context& context, const KernelSource& source,
                         absl::string_view digest);
  // Builds the kernels in few programs. It leaves any failure to GetProgram, which names the
  // kernel. `progress` gets the share that is done, from one thread at a time.
  static void BuildTogether(const Context& context, std::span<const KernelSource> sources,
                            absl::FunctionRef<void(double)> progress);
  // The result of `check`, which runs only the first time that the context sees `name`. As a lack
  // of resources may be temporary, a check that gives ResourceExhausted runs up to twice more, in
  // later calls.
  static absl::Status CheckOnce(const Context& context, absl::string_view name,
                                absl::FunctionRef<absl::Status()> check);

  // As Tensor::Copy, but it never waits. A driver may keep a copy on the host, so use it for
  // little.
  static absl::StatusOr<Tensor> CopyWithoutQueue(const Context& context, const HostTensor& values) {
    return Tensor::CopyWithoutQueue(context, values);
  }
  // As Tensor::Upload, for a dense buffer. If there is just one element, it only enqueues.
  static absl::Status UploadWithoutWaiting(const Tensor& tensor, const HostTensor& values) {
    return tensor.UploadWithoutWaiting(values);
  }
  // The same tensor, whose transfers use another queue of its context.
  static Tensor OnQueueOf(const Context& context, Tensor tensor) {
    tensor.context_ = context;
    return tensor;
  }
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

// The flags that make an allocation fail at once if memory is short, instead of aborting later.
inline cl_mem_flags EagerAllocation(const DeviceInfo& device) {
  return device.allocates_lazily ? CL_MEM_ALLOC_HOST_PTR : 0;
}

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_INTERNALS_H_
