// NumPy's .npy files: format versions 1 to 3, in either byte order and either memory order.

#ifndef TESSERA_CORE_NPY_H_
#define TESSERA_CORE_NPY_H_

#include <cstdint>
#include <istream>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/host_tensor.h"

namespace tessera {

// Converts the file's elements to `dtype`. A float may round to another float; any other change of
// value is an error, and so is overflow.
absl::StatusOr<HostTensor> ParseNpy(absl::string_view file, DataType dtype);
// The same, with little memory beyond the tensor's. Given the file's size, it also allocates
// nothing for a file that does not fit its header.
absl::StatusOr<HostTensor> ReadNpy(std::istream& file, std::optional<uint64_t> size,
                                   DataType dtype);

// Reads the header alone. The type is unset for f64, which operators take rounded.
struct NpyInfo {
  std::optional<DataType> dtype;
  Dims shape;
};
absl::StatusOr<NpyInfo> ReadNpyInfo(std::istream& file);

// NumPy has no bf16, which is widened to f32.
std::string FormatNpy(const HostTensor& tensor);

}  // namespace tessera

#endif  // TESSERA_CORE_NPY_H_
