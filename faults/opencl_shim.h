// Stands between a test binary and OpenCL, through the linker's --wrap. It counts the references
// that the binary holds, and makes chosen calls fail. Any thread may use it.

#ifndef TESSERA_FAULTS_OPENCL_SHIM_H_
#define TESSERA_FAULTS_OPENCL_SHIM_H_

#include <cstdint>
#include <functional>

namespace tessera::shim {

// Asked, by one thread at a time, before each call but a retain or a release. If it says yes, the
// call gives CL_OUT_OF_RESOURCES and does nothing, except that a wait still waits.
using FailurePolicy = std::function<bool(const char* call)>;
void SetFailurePolicy(FailurePolicy policy);

// To contexts, queues, memory, programs, kernels and events. Releasing one that the binary does not
// hold fails the test.
int64_t LiveReferences();

// Kernels enqueued since the last wait or blocking read.
int64_t UnawaitedLaunches();

}  // namespace tessera::shim

#endif  // TESSERA_FAULTS_OPENCL_SHIM_H_
