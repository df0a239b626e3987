// The files that the command reads and writes.

#ifndef TESSERA_TOOLS_IO_FILES_H_
#define TESSERA_TOOLS_IO_FILES_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/host_tensor.h"

namespace tessera {

inline constexpr size_t kMaxTextMebibytes = 16;

// A file that a user wrote, without its byte-order mark. Only here do errors not name the file.
absl::StatusOr<std::string> ReadText(const std::string& path);

// These three take the value of a flag, and do nothing if it is empty. Call them first, so that a
// wrong path costs no work.
absl::Status CreateDirectory(absl::string_view flag, const std::string& path);
// Fails if the path names the same file as one of `others`.
absl::Status CheckDistinctFrom(absl::string_view flag, const std::string& path,
                               const std::vector<std::string>& others);
// Fails if the path is of a file that holds anything but what WriteOutput wrote for this flag.
absl::Status CheckMayOverwrite(absl::string_view flag, const std::string& path);

// In place, so that the path may be a pipe or /dev/stdout.
absl::Status WriteFile(const std::string& path, absl::string_view contents);
// The same, and seals a plain file as that flag's.
absl::Status WriteOutput(absl::string_view flag, const std::string& path,
                         absl::string_view contents);

// A TensorProto if the name ends in .pb, and otherwise NumPy's format. Only the latter is converted
// to `dtype`, the type that the model declares.
absl::StatusOr<HostTensor> ReadTensorFile(const std::string& path, DataType dtype);

struct TensorFile {
  std::string path;
  std::string name;
  const HostTensor& tensor;
};

// Writes all of them, or none if one would replace a file that is not as an earlier run wrote it.
absl::Status WriteTensorFiles(const std::vector<TensorFile>& files);

}  // namespace tessera

#endif  // TESSERA_TOOLS_IO_FILES_H_
