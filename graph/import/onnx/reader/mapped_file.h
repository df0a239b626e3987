// A file that is mapped read-only, and lends its bytes to host tensors.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_READER_MAPPED_FILE_H_
#define TESSERA_GRAPH_IMPORT_ONNX_READER_MAPPED_FILE_H_

#include <sys/stat.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "core/host_tensor.h"

namespace tessera::graph::onnx {

class MappedFile : public std::enable_shared_from_this<MappedFile> {
 public:
  // Null if it cannot be mapped, as a pipe cannot.
  static std::shared_ptr<const MappedFile> Open(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }

  // A tensor over `part` of the bytes, which keeps the mapping alive. Its loader fails if the file
  // was changed in place. To replace or delete the file by name does no harm.
  HostTensor Lend(const TensorInfo& info, std::span<const std::byte> part) const;
  // Takes the pages around `part` out of the resident set. They stay readable.
  void Evict(std::span<const std::byte> part) const;

 private:
  MappedFile() = default;

  void Close();
  size_t Checksum(std::span<const std::byte> part) const;
  bool IsUnchanged(std::span<const std::byte> part, std::optional<size_t> checksum) const;

  std::filesystem::path path_;
  struct stat opened_ = {};
  int descriptor_ = -1;  // Only so many files keep theirs.
  std::span<const std::byte> bytes_;
};

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_READER_MAPPED_FILE_H_
