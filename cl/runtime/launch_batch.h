// A batch of launches that one thread made on one queue, and their errors. An abort by the driver
// shows only in a kernel's event. A fault, which a kernel raises on bad data, shows in its fault
// records.

#ifndef TESSERA_CL_RUNTIME_LAUNCH_BATCH_H_
#define TESSERA_CL_RUNTIME_LAUNCH_BATCH_H_

#include <CL/cl.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cl/runtime/fault_records.h"
#include "cl/runtime/handle.h"

namespace tessera {

// What is needed to report a bound kernel's errors. It may outlive the kernel, until its launches
// have been checked.
struct WatchedKernel {
  std::string subject;  // What its errors start with.
  std::string launch;   // Its name in the error of an abort.
  std::vector<cl_mem> written;
  std::unique_ptr<FaultRecords> records;  // Null if it has no faults.
  uint64_t batch = 0;                     // The latest batch that will examine the records.
};

class LaunchBatch {
 public:
  LaunchBatch();

  // Until Close, for one thread at a time. `event` may be null.
  void Add(const std::shared_ptr<WatchedKernel>& kernel, EventHandle event);
  size_t size() const { return launches_.size() + faultable_.size(); }
  // Enqueues the reads of the records. `last_read` is the queue's latest batch that has any.
  void Close(cl_command_queue queue, bool out_of_order, PageCopies& copies,
             std::shared_ptr<LaunchBatch>& last_read, const std::shared_ptr<LaunchBatch>& self);

  // After Close, for any thread. Whether Outcome would return at once.
  bool Finished();
  // Waits for the launches. An abort comes before a fault.
  absl::Status Outcome();

  std::atomic<bool> reported = false;  // To the thread or the event that it belongs to.
  std::atomic<bool> shown = false;     // To another thread.

 private:
  struct Launched {
    std::shared_ptr<WatchedKernel> kernel;
    EventHandle event;
  };
  struct Read {
    cl_mem buffer = nullptr;
    int first_word = 0;
    int end_word = 0;
    std::shared_ptr<PageWords> copy;
    EventHandle event;
  };

  absl::Status EnqueueReads(cl_command_queue queue, bool out_of_order, PageCopies& copies);
  absl::Status AwaitCommands() const;
  absl::Status Decide();

  const uint64_t number_;
  std::mutex mutex_;  // Guards the rest, once the batch is closed.
  std::vector<Launched> launches_;
  std::vector<std::shared_ptr<WatchedKernel>> faultable_;
  std::vector<Read> reads_;
  absl::Status reading_;
  // A fault is a change in a count, so batches must examine their copies in the queue's order.
  std::shared_ptr<LaunchBatch> earlier_;
  std::optional<absl::Status> outcome_;
};

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_LAUNCH_BATCH_H_
