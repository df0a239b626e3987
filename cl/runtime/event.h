// The completion of an enqueued command.
//
// Functions that enqueue take events to wait for, and an optional place for their own. Ask for one
// only when it is needed: on some drivers an event costs about as much as the launch.

#ifndef TESSERA_CL_RUNTIME_EVENT_H_
#define TESSERA_CL_RUNTIME_EVENT_H_

#include <CL/cl.h>

#include <memory>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "cl/runtime/handle.h"

namespace tessera {

struct EventLaunches;

class Event {
 public:
  // Already complete.
  Event() = default;
  // Shares the caller's event.
  static Event Wrap(cl_event event) { return Event(EventHandle::Share(event)); }

  cl_event get() const { return handle_.get(); }
  // Fails if the command did, or a kernel of the work that it ends aborted or raised a fault.
  absl::Status Wait() const;

  // Internal.
  explicit Event(EventHandle handle) : handle_(std::move(handle)) {}

 private:
  friend class ErrorMonitor;

  EventHandle handle_;
  // Null unless Tessera's kernels come before the event.
  std::shared_ptr<const EventLaunches> launches_;
};

using Events = std::span<const Event>;

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_EVENT_H_
