// Lets one thread watch what the runtime asks of OpenCL, as an API tracer does.
//
//   Tracer::current = &recorder;           // The watcher.
//   Trace<&Tracer::Launching>(kernel);     // The runtime, just before clEnqueueNDRangeKernel.
//
// Each call is announced before it is made, as the driver may never return from it.

#ifndef TESSERA_CL_RUNTIME_TRACER_H_
#define TESSERA_CL_RUNTIME_TRACER_H_

#include <CL/cl.h>

#include <cstddef>
#include <span>
#include <string>

#include "cl/abi/kernel_source.h"

namespace tessera {

class Kernel;
class Tensor;

class Tracer {
 public:
  static inline thread_local Tracer* current = nullptr;

  virtual ~Tracer() = default;

  // `contents` may be null.
  virtual void CreatingBuffer(cl_mem_flags flags, size_t bytes, const void* contents) = 0;
  virtual void CreatingSubBuffer(cl_mem parent, const cl_buffer_region& region) = 0;
  virtual void CreatingImage(cl_mem_flags flags, const cl_image_format& format,
                             const cl_image_desc& description) = 0;
  // Follows each of those three, unless it failed.
  virtual void CreatedMemory(cl_mem memory) = 0;
  // `elements` are in row-major order.
  virtual void Uploading(const Tensor& tensor, std::span<const std::byte> elements) = 0;

  // Also when the program comes from a cache.
  virtual void CreatingKernel(const KernelSource& source) = 0;
  virtual void CreatedKernel(cl_kernel kernel) = 0;
  // For each of the source's arguments in turn, whether it is passed alone or in the struct.
  virtual void Passing(cl_kernel kernel, const KernelArgument& argument,
                       const std::string& bytes) = 0;
  virtual void Launching(const Kernel& kernel) = 0;
};

template <auto kEvent, typename... Arguments>
void Trace(const Arguments&... arguments) {
  if (Tracer::current != nullptr) (Tracer::current->*kEvent)(arguments...);
}

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_TRACER_H_
