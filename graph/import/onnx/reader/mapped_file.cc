#include "graph/import/onnx/reader/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tessera::graph::onnx {
namespace {

// A model may have thousands of data files, and a process often may open only 1,024.
constexpr int kMostDescriptors = 64;
std::atomic<int> kept_descriptors = 0;

// A page fault also maps the page's neighbours, up to a huge page of them.
constexpr int64_t kFaultReach = int64_t{2} << 20;

// Where a read of a page past the end of its file raises SIGBUS, a system call only fails.
bool IsReadable(const std::byte& byte) {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  const bool readable = write(ends[1], &byte, 1) == 1;
  for (const int end : ends) close(end);
  return readable;
}

}  // namespace

std::shared_ptr<const MappedFile> MappedFile::Open(const std::filesystem::path& path) {
  // To open a named pipe and close it again would break its writer.
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return nullptr;
  std::shared_ptr<MappedFile> file(new MappedFile);
  const int descriptor = file->descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  const bool keeps_descriptor = ++kept_descriptors <= kMostDescriptors;
  if (fstat(descriptor, &file->opened_) != 0) return nullptr;
  const auto size = static_cast<size_t>(file->opened_.st_size);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return nullptr;
  file->bytes_ = {static_cast<const std::byte*>(start), size};
  file->path_ = std::filesystem::absolute(path, error);
  if (!keeps_descriptor) file->Close();
  return file;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
  if (descriptor_ >= 0) Close();
}

void MappedFile::Close() {
  close(std::exchange(descriptor_, -1));
  --kept_descriptors;
}

HostTensor MappedFile::Lend(const TensorInfo& info, std::span<const std::byte> part) const {
  const std::shared_ptr<const MappedFile> file = shared_from_this();
  const auto checksum = descriptor_ < 0 ? std::optional(Checksum(part)) : std::nullopt;
  const auto load = [file, info, part, checksum]() -> absl::StatusOr<SharedTensor> {
    if (!file->IsUnchanged(part, checksum)) {
      return absl::FailedPreconditionError(absl::StrCat(
          file->path_.string(), " was changed after the model was loaded from it; load the model ",
          "again, and replace such a file by renaming a new one over it"));
    }
    const auto evict = [file, part](const std::byte* /*data*/) { file->Evict(part); };
    return std::make_shared<const HostTensor>(
        HostTensor::Borrowed(info.dtype, info.shape, {part.data(), evict}));
  };
  return HostTensor::Borrowed(info.dtype, info.shape, {file, part.data()}, load);
}

void MappedFile::Evict(std::span<const std::byte> part) const {
  const int64_t offset = part.data() - bytes_.data();
  const int64_t first = std::max<int64_t>(offset / kFaultReach - 1, 0) * kFaultReach;
  const int64_t end = std::min(offset + std::ssize(part) + kFaultReach, std::ssize(bytes_));
  madvise(const_cast<std::byte*>(bytes_.data()) + first, end - first, MADV_DONTNEED);
}

size_t MappedFile::Checksum(std::span<const std::byte> part) const {
  const size_t checksum =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(part.data()), part.size()});
  Evict(part);
  return checksum;
}

bool MappedFile::IsUnchanged(std::span<const std::byte> part,
                             std::optional<size_t> checksum) const {
  struct stat now = {};
  const bool found = (descriptor_ >= 0 ? fstat(descriptor_, &now) : stat(path_.c_str(), &now)) == 0;
  if (found && now.st_dev == opened_.st_dev && now.st_ino == opened_.st_ino) {
    return now.st_size == opened_.st_size && now.st_mtim.tv_sec == opened_.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == opened_.st_mtim.tv_nsec;
  }
  // The name now leads elsewhere, so only the contents can tell.
  return IsReadable(part.back()) && Checksum(part) == checksum;
}

}  // namespace tessera::graph::onnx
