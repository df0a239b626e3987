// One device, with an OpenCL context, a queue and a program cache.
//
// Copies are cheap and share all of these, and any thread may use them. Tensors, kernels and plans
// keep their context alive. Every command that Tessera enqueues runs after all that were put on the
// queue before it, on an out-of-order queue too.

#ifndef TESSERA_CL_RUNTIME_CONTEXT_H_
#define TESSERA_CL_RUNTIME_CONTEXT_H_

#include <CL/cl.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cl/abi/device_info.h"
#include "cl/runtime/device.h"
#include "cl/runtime/event.h"
#include "cl/runtime/handle.h"

namespace tessera {

class ErrorMonitor;

struct ContextOptions {
  // Whose heuristics to use, in place of the detected target's.
  std::optional<Target> target;
  // Where built programs are kept; empty keeps none on disk. Unset means $TESSERA_CACHE_DIR, and
  // failing that "tessera" in the XDG cache directory. A directory that cannot be used is ignored.
  std::optional<std::string> cache_directory;
  // Past this size the least recently used programs are removed from the directory.
  int64_t cache_bytes = int64_t{512} << 20;
};

// How the requests for programs have been served so far.
struct CacheStatistics {
  int64_t memory_hits = 0;
  int64_t disk_hits = 0;
  int64_t compiled = 0;
};

class Context {
 public:
  // On the device that SelectDevice(selector) finds.
  static absl::StatusOr<Context> Create(absl::string_view selector = "",
                                        const ContextOptions& options = {});
  static absl::StatusOr<Context> Create(const Device& device, const ContextOptions& options = {});
  // Around the caller's queue, and the context and device that it belongs to. Shares them.
  static absl::StatusOr<Context> Wrap(cl_command_queue queue, const ContextOptions& options = {});

  // The same context and caches with another queue of the same device.
  absl::StatusOr<Context> WithQueue(cl_command_queue queue) const;
  absl::StatusOr<Context> WithNewQueue(cl_command_queue_properties properties = 0) const;

  // As the driver describes it, with any forced target. Planning uses PlanningInfo(context).
  const DeviceInfo& info() const;
  cl_device_id device() const;
  cl_context get() const;
  cl_command_queue queue() const { return queue_.get(); }

  // Waits for everything on the queue. Fails if a kernel that this thread enqueued aborted or
  // raised a fault; if it enqueued none, if any thread's did.
  absl::Status Finish() const;
  // Makes later commands wait for `wait_for`. `done` covers those events and all earlier commands.
  absl::Status EnqueueBarrier(Events wait_for = {}, Event* done = nullptr) const;

  CacheStatistics cache_statistics() const;

 private:
  friend struct RuntimeInternals;
  struct Shared;

  Context() = default;

  std::shared_ptr<Shared> shared_;
  QueueHandle queue_;
  std::shared_ptr<ErrorMonitor> monitor_;
  bool out_of_order_ = false;
};

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_CONTEXT_H_
