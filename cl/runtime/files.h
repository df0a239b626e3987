// Whole-file reads and writes for the program cache and the tuning file.

#ifndef TESSERA_CL_RUNTIME_FILES_H_
#define TESSERA_CL_RUNTIME_FILES_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tessera {

// NotFound if there is no such file, and InvalidArgument if it is over 256 MiB.
absl::StatusOr<std::string> ReadFile(const std::string& path);

// Writes a file beside `path` and renames it, so that readers see the old contents or the new. A
// `durable` file reaches the disk before the rename, so that also holds after a power cut. A
// read-only file is refused.
absl::Status ReplaceFile(const std::string& path, absl::string_view contents, bool durable);

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_FILES_H_
