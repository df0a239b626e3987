#include "cl/runtime/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tessera {
namespace {

constexpr size_t kMostBytes = size_t{256} << 20;

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

File Open(const std::string& path, const char* mode) {
  return {std::fopen(path.c_str(), mode), std::fclose};
}

absl::Status LastError(absl::string_view action, const std::string& path) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", path));
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const File file = Open(path, "rbe");
  if (file == nullptr) return LastError("read", path);
  absl::Status too_large = absl::InvalidArgumentError(
      absl::StrCat("cannot read ", path, ": it is over ", kMostBytes >> 20, " MiB"));
  if (struct stat status = {};
      fstat(fileno(file.get()), &status) == 0 && std::cmp_greater(status.st_size, kMostBytes))
    return too_large;
  std::string contents;
  std::array<char, 16384> chunk;
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    if (contents.size() + count > kMostBytes) return too_large;  // A pipe has no size.
    contents.append(chunk.data(), count);
  }
  if (std::ferror(file.get()) != 0) return LastError("read", path);
  return contents;
}

absl::Status ReplaceFile(const std::string& path, absl::string_view contents, bool durable) {
  // A rename would replace a read-only file.
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) return LastError("write", path);
  const std::string draft = absl::StrCat(path, ".", absl::Hex(std::random_device()()), ".tmp");
  const File file = Open(draft, "wbxe");
  if (file == nullptr) return LastError("write", path);
  if (struct stat old = {}; stat(path.c_str(), &old) == 0) fchmod(fileno(file.get()), old.st_mode);
  if (std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
      std::fflush(file.get()) == 0 && (!durable || fsync(fileno(file.get())) == 0) &&
      std::rename(draft.c_str(), path.c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status failure = LastError("write", path);
  unlink(draft.c_str());
  return failure;
}

}  // namespace tessera
