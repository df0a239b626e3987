// A lock that keeps two processes from writing to one --report folder at once.

#ifndef TESSERA_TOOLS_IO_REPORT_LOCK_H_
#define TESSERA_TOOLS_IO_REPORT_LOCK_H_

#include <string>

#include "absl/status/status.h"
#include "conformance/report/folder.h"
#include "conformance/runner/file_descriptor.h"

namespace tessera {

// It locks a file of its own, since saving a tuning file waits for a lock on the folder itself.
class ReportLock {
 public:
  ReportLock() = default;
  ReportLock(const ReportLock&) = delete;
  ReportLock& operator=(const ReportLock&) = delete;
  // Removes that file, and a folder that Take made and that nothing was written to.
  ~ReportLock();

  // Creates the folder if it is missing. Fails at once if another process holds it, or if the
  // report would replace a file that is not Tessera's. An empty path stands for no folder.
  absl::Status Take(const conformance::ReportFolder& folder);

 private:
  std::string path_;
  std::string created_;
  runner::FileDescriptor file_;
};

}  // namespace tessera

#endif  // TESSERA_TOOLS_IO_REPORT_LOCK_H_
