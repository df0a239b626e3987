#include "tools/files.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "cl/runtime/files.h"
#include "core/status.h"
#include "graph/onnx/model.h"
#include "tools/npy.h"
#include "tools/output_paths.h"

namespace tessera {
namespace {

constexpr size_t kMaxFileMebibytes = 16;

bool IsTensorProto(const std::string& path) { return absl::EndsWithIgnoreCase(path, ".pb"); }

}  // namespace

absl::StatusOr<std::string> ReadText(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (file == nullptr) return InvalidArgument(std::strerror(errno));
  std::string text((kMaxFileMebibytes << 20) + 1, '\0');
  const size_t size = std::fread(text.data(), 1, text.size(), file.get());
  if (std::ferror(file.get()) != 0) return InvalidArgument(std::strerror(errno));
  if (size == text.size()) return InvalidArgument("it is over ", kMaxFileMebibytes, " MiB");
  text.resize(size);
  if (absl::StrContains(text, '\0')) {
    return InvalidArgument(
        "it is UTF-16 or binary; save it as UTF-8 text, or a sheet as CSV UTF-8");
  }
  return std::string(absl::StripPrefix(text, "\xEF\xBB\xBF"));
}

absl::Status CreateDirectory(absl::string_view flag, const std::string& path) {
  std::error_code error;
  if (!path.empty()) std::filesystem::create_directories(path, error);
  return error ? InvalidArgument(flag, " ", path, ": ", error.message()) : absl::OkStatus();
}

absl::Status CheckSpares(absl::string_view flag, const std::string& path,
                         const std::vector<std::string>& others) {
  for (const std::string& other : others) {
    if (!path.empty() && !other.empty() && SameFile(path, other))
      return InvalidArgument(flag, " would overwrite ", other);
  }
  return absl::OkStatus();
}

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
