// The three arguments that end every clEnqueue call: the wait list and the event to return.

#ifndef TESSERA_CL_RUNTIME_COMMAND_H_
#define TESSERA_CL_RUNTIME_COMMAND_H_

#include <CL/cl.h>

#include "absl/container/inlined_vector.h"
#include "cl/runtime/event.h"

namespace tessera {

// Stores the returned event in `done` when it is destroyed, so `done` may be among `wait_for`.
class CommandEvents {
 public:
  CommandEvents(Events wait_for, Event* done) : done_(done) {
    for (const Event& event : wait_for) {
      if (event.get() != nullptr) wait_list_.push_back(event.get());
    }
  }
  CommandEvents(const CommandEvents&) = delete;
  CommandEvents& operator=(const CommandEvents&) = delete;
  ~CommandEvents() {
    if (returned_ != nullptr) *done_ = Event(EventHandle::Adopt(returned_));
  }

  cl_uint count() const { return static_cast<cl_uint>(wait_list_.size()); }
  const cl_event* list() const { return wait_list_.empty() ? nullptr : wait_list_.data(); }
  cl_event* out() { return done_ != nullptr ? &returned_ : nullptr; }

 private:
  absl::InlinedVector<cl_event, 16> wait_list_;
  Event* done_;
  cl_event returned_ = nullptr;
};

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_COMMAND_H_
