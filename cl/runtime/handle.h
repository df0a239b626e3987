// Shared ownership of OpenCL objects, and OpenCL's error codes as a Status.

#ifndef TESSERA_CL_RUNTIME_HANDLE_H_
#define TESSERA_CL_RUNTIME_HANDLE_H_

#include <CL/cl.h>

#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace tessera {

// OK for CL_SUCCESS. Otherwise names `call` and the code: ResourceExhausted if memory or resources
// ran out, Unimplemented for an image format that the device lacks, and else Internal.
absl::Status ClStatus(cl_int code, absl::string_view call);

// One reference to an OpenCL object, or null.
template <typename T, auto kRetain, auto kRelease>
class Handle {
 public:
  Handle() = default;
  // Takes over the caller's reference.
  static Handle Adopt(T object) { return Handle(object); }
  // Adds a reference; the caller keeps its own.
  static Handle Share(T object) {
    if (object != nullptr) kRetain(object);
    return Handle(object);
  }

  Handle(const Handle& other) : Handle(Share(other.object_)) {}
  Handle(Handle&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Handle() {
    if (object_ != nullptr) kRelease(object_);
  }

  T get() const { return object_; }

 private:
  explicit Handle(T object) : object_(object) {}

  T object_ = nullptr;
};

using ContextHandle = Handle<cl_context, clRetainContext, clReleaseContext>;
using QueueHandle = Handle<cl_command_queue, clRetainCommandQueue, clReleaseCommandQueue>;
using MemoryHandle = Handle<cl_mem, clRetainMemObject, clReleaseMemObject>;
using ProgramHandle = Handle<cl_program, clRetainProgram, clReleaseProgram>;
using KernelHandle = Handle<cl_kernel, clRetainKernel, clReleaseKernel>;
using EventHandle = Handle<cl_event, clRetainEvent, clReleaseEvent>;

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_HANDLE_H_
