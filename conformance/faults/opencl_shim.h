// Stands between a test binary and OpenCL, through the linker's --wrap. It counts the references
// that the binary holds, makes chosen calls fail, and can answer as another driver may. Any thread
// may use it.

#ifndef TESSERA_CONFORMANCE_FAULTS_OPENCL_SHIM_H_
#define TESSERA_CONFORMANCE_FAULTS_OPENCL_SHIM_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace tessera::shim {

// Asked, by one thread at a time, before each call but a retain or a release. If it says yes, the
// call gives CL_OUT_OF_RESOURCES and does nothing, except that a wait still waits.
using FailurePolicy = std::function<bool(const char* call)>;
void SetFailurePolicy(FailurePolicy policy);

// How a driver differs from the real one, within what OpenCL allows.
struct Quirks {
  std::map<uint32_t, std::string> answers;  // To queries of the device or the platform, by name.
  size_t kernel_group_size = 0;             // Unless 0, each kernel's own limit.
  std::function<bool(const std::string& text)> refuses;  // Whether a program fails to build.
  std::function<bool()> aborts;  // Whether a launch does nothing, and only its event says so.
  std::function<bool(const std::string& kernel)> idles;  // The same, but nothing says so.
};

// The driver has the quirks while this lives. Make and destroy it while no other thread calls
// OpenCL.
class ScopedQuirks {
 public:
  explicit ScopedQuirks(Quirks quirks);
  ScopedQuirks(const ScopedQuirks&) = delete;
  ScopedQuirks& operator=(const ScopedQuirks&) = delete;
  ~ScopedQuirks();
};

template <typename T>
std::string Bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}
inline std::string Bytes(const char* text) { return std::string(text) + '\0'; }

// The references that the binary holds to contexts, queues, memory, programs, kernels and events.
// Releasing one that it does not hold fails the test.
int64_t LiveReferences();

// Kernels enqueued since the last wait or blocking read.
int64_t UnawaitedLaunches();

}  // namespace tessera::shim

#endif  // TESSERA_CONFORMANCE_FAULTS_OPENCL_SHIM_H_
