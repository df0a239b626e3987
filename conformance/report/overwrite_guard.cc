#include "conformance/report/overwrite_guard.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <fstream>
#include <string>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "cl/runtime/files.h"
#include "xxhash.h"

namespace tessera::conformance {
namespace {

namespace fs = std::filesystem;

constexpr char kAttribute[] = "user.tessera.seal";
constexpr char kSealExtension[] = ".tessera-seal";
constexpr size_t kSealBytes = 16;

fs::path SealFileOf(const fs::path& file) {
  return file.parent_path() / absl::StrCat(".", file.filename().string(), kSealExtension);
}

bool IsWritableFile(const fs::path& file) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(file, error);
  return fs::is_regular_file(status) &&
         (status.permissions() & fs::perms::owner_write) != fs::perms::none;
}

std::string FirstBytes(const fs::path& file, size_t count) {
  if (!IsWritableFile(file)) return "";
  std::string bytes(count, '\0');
  bytes.resize(std::ifstream(file, std::ios::binary)
                   .read(bytes.data(), static_cast<std::streamsize>(count))
                   .gcount());
  return bytes;
}

// Empty if there is none.
std::string StoredSeal(const fs::path& file) {
  std::string seal(kSealBytes, '\0');
  if (lgetxattr(file.c_str(), kAttribute, seal.data(), seal.size()) == std::ssize(seal))
    return seal;
  return FirstBytes(SealFileOf(file), kSealBytes);
}

std::string SealFor(const fs::path& file, absl::string_view place) {
  const std::optional<uint64_t> checksum = ChecksumOfFile(file);
  if (!checksum) return "";
  const std::string name = absl::StrCat(place, "/", file.filename().string());
  return absl::StrCat(absl::Hex(XXH64(name.data(), name.size(), *checksum), absl::kZeroPad16));
}

}  // namespace

std::optional<uint64_t> ChecksumOfFile(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string chunk(size_t{1} << 18, '\0');
  uint64_t checksum = 0;
  while (stream) {
    stream.read(chunk.data(), std::ssize(chunk));
    checksum = XXH3_64bits_withSeed(chunk.data(), stream.gcount(), checksum);
  }
  return stream.eof() && !stream.bad() ? std::optional(checksum) : std::nullopt;
}

void Seal(const fs::path& file, absl::string_view place) {
  const std::string seal = SealFor(file, place);
  if (seal.empty() || lsetxattr(file.c_str(), kAttribute, seal.data(), seal.size(), 0) == 0) return;
  ReplaceFile(SealFileOf(file), seal, /*durable=*/false).IgnoreError();
}

void Unseal(const fs::path& file) {
  if (!StoredSeal(file).empty()) unlink(SealFileOf(file).c_str());
}

bool IsSealed(const fs::path& file, absl::string_view place) {
  if (!IsWritableFile(file)) return false;
  const std::string seal = StoredSeal(file);
  return !seal.empty() && seal == SealFor(file, place);
}

bool MayReplace(const fs::path& file, absl::string_view signature) {
  std::error_code error;
  if (!fs::exists(fs::symlink_status(file, error))) return true;
  if (!StoredSeal(file).empty()) return IsSealed(file);
  return !signature.empty() && FirstBytes(file, signature.size()) == signature;
}

bool IsSealFile(const fs::path& file) { return file.extension() == kSealExtension; }

}  // namespace tessera::conformance
