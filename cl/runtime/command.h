// Helpers for clEnqueue calls: they build a wait list, flush the other queues that it depends on,
// and wait for a command.

#ifndef TESSERA_CL_RUNTIME_COMMAND_H_
#define TESSERA_CL_RUNTIME_COMMAND_H_

#include <CL/cl.h>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "cl/runtime/event.h"
#include "cl/runtime/query.h"
#include "core/status.h"

namespace tessera {

// A driver may hold a command back until its queue is flushed, so another queue would wait for
// ever.
inline absl::Status FlushOtherQueues(Events wait_for, cl_command_queue own) {
  for (const Event& event : wait_for) {
    if (event.get() == nullptr) continue;
    Query query = TESSERA_QUERY(clGetEventInfo, event.get());
    const bool held = query.Get<cl_int>(CL_EVENT_COMMAND_EXECUTION_STATUS) == CL_QUEUED;
    cl_command_queue queue = held ? query.Get<cl_command_queue>(CL_EVENT_COMMAND_QUEUE) : nullptr;
    TESSERA_RETURN_IF_ERROR(query.status());
    if (queue == nullptr || queue == own) continue;
    // A queue that is gone was flushed by its release.
    if (const cl_int code = clFlush(queue); code != CL_INVALID_COMMAND_QUEUE) {
      TESSERA_RETURN_IF_ERROR(ClStatus(code, "clFlush"));
    }
  }
  return absl::OkStatus();
}

// `enqueue` is given the place for its event. A blocking write alone only frees the host's memory,
// and says nothing of what another queue sees.
inline absl::Status EnqueueAndWait(const char* call, absl::FunctionRef<cl_int(cl_event*)> enqueue) {
  cl_event event = nullptr;
  TESSERA_RETURN_IF_ERROR(ClStatus(enqueue(&event), call));
  return Event(EventHandle::Adopt(event)).Wait();
}

class WaitList {
 public:
  explicit WaitList(Events wait_for) {
    for (const Event& event : wait_for) {
      if (event.get() != nullptr) events_.push_back(event.get());
    }
  }

  cl_uint count() const { return static_cast<cl_uint>(events_.size()); }
  const cl_event* list() const { return events_.empty() ? nullptr : events_.data(); }

 private:
  absl::InlinedVector<cl_event, 16> events_;
};

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_COMMAND_H_
