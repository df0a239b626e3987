// Kernels run asynchronously, so their errors can only be returned by a later wait. There are two
// kinds: an abort, where the driver ends a kernel, and a fault, which a kernel raises on bad data.
// The monitor of a queue tracks launches by thread, and gives each error to the wait that it
// concerns.
//
// Each thread's launches gather in batches. One is closed when an event is asked for, and just
// before a wait, so that the copy of its fault records arrives within that same wait.

#ifndef TESSERA_CL_RUNTIME_ERROR_MONITOR_H_
#define TESSERA_CL_RUNTIME_ERROR_MONITOR_H_

#include <CL/cl.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cl/runtime/event.h"
#include "cl/runtime/fault_records.h"
#include "cl/runtime/handle.h"
#include "cl/runtime/launch_batch.h"

namespace tessera {

// One thread's batches that it has not yet waited for.
struct Backlog;

class ErrorMonitor : public std::enable_shared_from_this<ErrorMonitor> {
 public:
  using Wait = absl::FunctionRef<absl::Status()>;

  // A queue has one, however many contexts wrap it.
  static std::shared_ptr<ErrorMonitor> Of(cl_context context, cl_command_queue queue,
                                          bool out_of_order);

  absl::StatusOr<std::unique_ptr<FaultRecords>> AllocateRecords(
      const std::vector<std::string>& messages);

  // After each launch. `event` may be null.
  void Note(const std::shared_ptr<WatchedKernel>& kernel, EventHandle event);
  // Calls `launch`, whose kernels, such as those that pack weights, do not count as a run of this
  // thread's. See RuntimeInternals::Prepare.
  absl::Status Prepare(absl::FunctionRef<absl::Status()> launch);
  // This thread's later work depends on these events, so its next wait reports their errors too.
  void Follow(Events wait_for);
  // Makes a wait for `done` report the errors of the launches since this thread's last event or
  // wait.
  void Attach(Event& done);

  // Each runs a blocking call, and returns the first error of the work that it concerns, or else
  // the call's. docs/reference/api.md gives the rules.
  absl::Status AwaitQueue(Wait wait);
  absl::Status AwaitMemory(cl_mem memory, Wait wait);
  static absl::Status AwaitEvent(const EventLaunches& launches, Wait wait);

  // For ErrorScope. The first returns what the second takes.
  std::shared_ptr<Backlog> BeginScope(bool ignore_faults);
  void EndScope(std::shared_ptr<Backlog> outer);

 private:
  ErrorMonitor(cl_context context, cl_command_queue queue, bool out_of_order);

  const std::shared_ptr<Backlog>& Own();
  std::shared_ptr<LaunchBatch> Close(Backlog& backlog);
  absl::Status Await(const cl_mem* memory, Wait wait);

  ContextHandle context_;
  QueueHandle queue_;
  bool out_of_order_;
  std::shared_ptr<PageCopies> copies_;

  std::mutex mutex_;  // Guards the rest, and every Backlog. It is never held during a wait.
  std::vector<std::shared_ptr<FaultPage>> pages_;
  std::map<uint64_t, std::shared_ptr<Backlog>> backlogs_;  // By thread.
  std::shared_ptr<LaunchBatch> last_read_;
};

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_ERROR_MONITOR_H_
