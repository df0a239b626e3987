#include "cl/runtime/event.h"

#include "cl/runtime/error_monitor.h"
#include "cl/runtime/query.h"

namespace tessera {
namespace {

absl::Status AwaitCommand(cl_event event) {
  if (event == nullptr) return absl::OkStatus();
  const cl_int code = clWaitForEvents(1, &event);
  // The command's own error says more than the wait's, and some drivers report only that.
  Query query = TESSERA_QUERY(clGetEventInfo, event);
  const auto state = query.Get<cl_int>(CL_EVENT_COMMAND_EXECUTION_STATUS);
  if (state < 0) return ClStatus(state, "the awaited command");
  return code != CL_SUCCESS ? ClStatus(code, "clWaitForEvents") : query.status();
}

}  // namespace

absl::Status Event::Wait() const {
  const auto wait = [&] { return AwaitCommand(get()); };
  return launches_ == nullptr ? wait() : ErrorMonitor::AwaitEvent(*launches_, wait);
}

}  // namespace tessera
