#include "tools/io/report_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "core/status.h"
#include "tools/io/files.h"

namespace tessera {

ReportLock::~ReportLock() {
  // Tessera writes nothing in it, so one that holds anything is not its own.
  if (file_.valid() && lseek(file_.get(), 0, SEEK_END) == 0) unlink(path_.c_str());
  if (!created_.empty()) rmdir(created_.c_str());
}

absl::Status ReportLock::Take(const conformance::ReportFolder& folder) {
  const std::string& directory = folder.path;
  if (directory.empty()) return absl::OkStatus();
  if (access(directory.c_str(), F_OK) != 0) created_ = directory;
  TESSERA_RETURN_IF_ERROR(CreateDirectory("--report", directory));
  path_ = directory + "/.tessera.lock";
  runner::FileDescriptor file(open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
  if (!file.valid()) return InvalidArgument("cannot write ", path_, ": ", std::strerror(errno));
  // Some network file systems have no such locks, which is no reason to stop.
  const bool held = flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  // If its holder has just removed the file, locking it keeps nobody out.
  struct stat status = {};
  if (held || (fstat(file.get(), &status) == 0 && status.st_nlink == 0))
    return InvalidArgument("another run is writing to ", directory, "; give each its own --report");
  file_ = std::move(file);
  return folder.CheckReplaceable();
}

}  // namespace tessera
