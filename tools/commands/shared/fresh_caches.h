// Empty caches of programs, Tessera's and the drivers' own, for a command that checks a driver.
//
// Caches know a compiler by its version string, which nightly builds keep, so a program from an
// earlier run says nothing of the compiler that is there now. These caches are private to one
// command and shared by its workers, so it still builds each program about once.

#ifndef TESSERA_TOOLS_COMMANDS_SHARED_FRESH_CACHES_H_
#define TESSERA_TOOLS_COMMANDS_SHARED_FRESH_CACHES_H_

#include <filesystem>

#include "absl/status/status.h"
#include "conformance/runner/file_descriptor.h"

namespace tessera {

class FreshCaches {
 public:
  FreshCaches() = default;
  FreshCaches(const FreshCaches&) = delete;
  FreshCaches& operator=(const FreshCaches&) = delete;
  // Removes them. If the process is killed first, the next Install does.
  ~FreshCaches();

  // Points the environment at them. Drivers read it once, so call it before any OpenCL function.
  absl::Status Install();

 private:
  bool CreateIn(const std::filesystem::path& parent);

  std::filesystem::path directory_;
  runner::FileDescriptor lock_;
};

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_SHARED_FRESH_CACHES_H_
