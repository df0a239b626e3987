#include "tools/io/files.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <new>
#include <optional>
#include <random>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "conformance/report/overwrite_guard.h"
#include "core/npy.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/import/onnx/reader/model.h"
#include "tools/io/console.h"
#include "tools/io/output_paths.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

bool IsTensorProto(const std::string& path) { return absl::EndsWithIgnoreCase(path, ".pb"); }

}  // namespace

absl::StatusOr<std::string> ReadText(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (file == nullptr) return InvalidArgument(std::strerror(errno));
  std::string text((kMaxTextMebibytes << 20) + 1, '\0');
  const size_t size = std::fread(text.data(), 1, text.size(), file.get());
  if (std::ferror(file.get()) != 0) return InvalidArgument(std::strerror(errno));
  if (size == text.size()) return InvalidArgument("it is over ", kMaxTextMebibytes, " MiB");
  text.resize(size);
  if (absl::StrContains(text, '\0')) {
    return InvalidArgument(
        "it is UTF-16 or binary; save it as UTF-8 text, or a sheet as CSV UTF-8");
  }
  return std::string(absl::StripPrefix(text, "\xEF\xBB\xBF"));
}

absl::Status CreateDirectory(absl::string_view flag, const std::string& path) {
  std::error_code error;
  if (!path.empty()) fs::create_directories(path, error);
  return error ? InvalidArgument(flag, " ", path, ": ", error.message()) : absl::OkStatus();
}

absl::Status CheckDistinctFrom(absl::string_view flag, const std::string& path,
                               const std::vector<std::string>& others) {
  for (const std::string& other : others) {
    if (!path.empty() && !other.empty() && SameFile(path, other))
      return InvalidArgument(flag, " would overwrite ", other);
  }
  return absl::OkStatus();
}

absl::Status CheckMayOverwrite(absl::string_view flag, const std::string& path) {
  std::error_code error;
  const fs::path file = fs::canonical(path, error);
  if (!fs::is_regular_file(file, error) || fs::is_empty(file, error) ||
      conformance::IsSealed(file, flag))
    return absl::OkStatus();
  return InvalidArgument(flag, " would overwrite ", path,
                         ", which is not sealed as a file that it wrote, or has changed since; ",
                         "remove it, or give another name");
}

absl::Status WriteFile(const std::string& path, absl::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  return file ? absl::OkStatus() : InvalidArgument(path, ": ", std::strerror(errno));
}

absl::Status WriteOutput(absl::string_view flag, const std::string& path,
                         absl::string_view contents) {
  if (const absl::Status status = WriteFile(path, contents); !status.ok())
    return InvalidArgument(flag, " ", status.message());
  std::error_code error;
  if (const fs::path file = fs::canonical(path, error); fs::is_regular_file(file, error))
    conformance::Seal(file, flag);
  return absl::OkStatus();
}

absl::StatusOr<HostTensor> ReadTensorFile(const std::string& path, DataType dtype) try {
  if (!IsTensorProto(path)) {
    std::ifstream file(path, std::ios::binary);
    if (file.is_open()) file.peek();
    if (!file.is_open() || file.bad()) return absl::ErrnoToStatus(errno, "cannot read " + path);
    std::error_code unsized;  // As a pipe is.
    const uint64_t size = fs::file_size(path, unsized);
    absl::StatusOr<HostTensor> tensor =
        ReadNpy(file, unsized ? std::nullopt : std::optional(size), dtype);
    TESSERA_RETURN_IF_ERROR(WithContext(path, tensor.status()));
    return tensor;
  }
  TESSERA_ASSIGN_OR_RETURN(HostTensor tensor, graph::onnx::ReadTensor(path));
  if (dtype != DataType::kBF16 || tensor.dtype() != DataType::kU16) return tensor;
  // ONNX's test data passed through NumPy, which has no bf16, and so holds its bits as u16.
  HostTensor floats(dtype, tensor.shape());
  std::ranges::copy(tensor.bytes(), floats.bytes().begin());
  return floats;
} catch (const std::bad_alloc&) {
  return InvalidArgument(path, ": ", kOutOfMemory, " as it read this tensor");
}

absl::Status WriteTensorFiles(const std::vector<TensorFile>& files) {
  std::vector<fs::path> drafts;
  std::error_code error;
  const absl::Cleanup remove_drafts = [&] {
    for (const fs::path& draft : drafts) fs::remove(draft, error);
  };
  std::vector<size_t> wanted;
  for (const auto& [path, name, tensor] : files) {
    const fs::path& draft = drafts.emplace_back(fs::path(path).replace_filename(
        absl::StrCat(".tessera-", absl::Hex(std::random_device()()), ".tmp")));
    TESSERA_RETURN_IF_ERROR(WithContext(path, IsTensorProto(path)
                                                  ? graph::onnx::WriteTensor(draft, name, tensor)
                                                  : WriteFile(draft, FormatNpy(tensor))));
    if (conformance::MayReplace(path)) {
      wanted.push_back(drafts.size() - 1);
    } else if (!fs::is_regular_file(path, error) ||
               conformance::ChecksumOfFile(path) != conformance::ChecksumOfFile(draft)) {
      return InvalidArgument(
          path, " is not as Tessera wrote it, and the output ", Quote(name),
          " would replace it; remove it, or give --output-dir another directory");
    }
  }
  for (const size_t i : wanted) {
    fs::rename(drafts[i], files[i].path, error);
    if (error) return InvalidArgument(files[i].path, ": ", error.message());
    conformance::Seal(files[i].path);
  }
  return absl::OkStatus();
}

}  // namespace tessera
