#include "tools/files.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "absl/strings/match.h"
#include "cl/runtime/files.h"
#include "core/status.h"
#include "graph/onnx/model.h"
#include "tools/npy.h"

namespace tessera {
namespace {

bool IsTensorProto(const std::string& path) { return absl::EndsWithIgnoreCase(path, ".pb"); }

}  // namespace

absl::Status WriteFile(const std::string& path, absl::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  return file ? absl::OkStatus() : InvalidArgument(path, ": ", std::strerror(errno));
}

absl::StatusOr<HostTensor> ReadTensorFile(const std::string& path, DataType dtype) {
  if (!IsTensorProto(path)) {
    TESSERA_ASSIGN_OR_RETURN(const std::string contents, ReadFile(path));
    absl::StatusOr<HostTensor> tensor = ParseNpy(contents, dtype);
    TESSERA_RETURN_IF_ERROR(WithContext(path, tensor.status()));
    return tensor;
  }
  TESSERA_ASSIGN_OR_RETURN(HostTensor tensor, graph::onnx::ReadTensor(path));
  if (dtype != DataType::kBF16 || tensor.dtype() != DataType::kU16) return tensor;
  // ONNX's test data passed through NumPy, which has no bf16, and so holds its bits as u16.
  HostTensor floats(dtype, tensor.shape());
  std::ranges::copy(tensor.bytes(), floats.bytes().begin());
  return floats;
}

absl::Status WriteTensorFile(const std::string& path, const std::string& name,
                             const HostTensor& tensor) {
  return IsTensorProto(path) ? graph::onnx::WriteTensor(path, name, tensor)
                             : WriteFile(path, FormatNpy(tensor));
}

}  // namespace tessera
