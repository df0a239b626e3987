// The command's result files, and tensors in files. Errors name the file.

#ifndef TESSERA_TOOLS_FILES_H_
#define TESSERA_TOOLS_FILES_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/host_tensor.h"

namespace tessera {

// In place, so that the path may be a pipe or /dev/stdout.
absl::Status WriteFile(const std::string& path, absl::string_view contents);

// A TensorProto if the name ends in .pb, and otherwise NumPy's format. Only the latter is converted
// to `dtype`, the type that the model declares.
absl::StatusOr<HostTensor> ReadTensorFile(const std::string& path, DataType dtype);
absl::Status WriteTensorFile(const std::string& path, const std::string& name,
                             const HostTensor& tensor);

}  // namespace tessera

#endif  // TESSERA_TOOLS_FILES_H_
