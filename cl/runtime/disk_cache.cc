#include "cl/runtime/disk_cache.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cl/runtime/files.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

// Also in the name of an unfinished write, so that one left by a killed process is trimmed too.
constexpr absl::string_view kSuffix = ".tessera-program";

// The format's version, and a checksum that also ties the blob to its key.
std::string HeaderOf(const std::string& key, absl::string_view blob) {
  return absl::StrCat("tessera-program 1 ", Digest(std::array<absl::string_view, 2>{key, blob}),
                      "\n");
}

// The system's own stamps are too coarse to order entries.
void MarkUsed(const std::string& path) {
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
}

}  // namespace

std::string Digest(std::span<const absl::string_view> fields) {
  std::string text;
  for (const absl::string_view field : fields) absl::StrAppend(&text, field.size(), ":", field);
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return absl::StrCat(absl::Hex(hash.high64, absl::kZeroPad16),
                      absl::Hex(hash.low64, absl::kZeroPad16));
}

std::string DefaultCacheDirectory() {
  if (const char* own = std::getenv("TESSERA_CACHE_DIR")) return own;
  // The XDG specification says to ignore a relative path.
  if (const char* xdg = std::getenv("XDG_CACHE_HOME"); xdg != nullptr && xdg[0] == '/') {
    return absl::StrCat(xdg, "/tessera");
  }
  const char* home = std::getenv("HOME");
  return home != nullptr && home[0] == '/' ? absl::StrCat(home, "/.cache/tessera") : "";
}

std::string DiskCache::PathOf(const std::string& key) const {
  return absl::StrCat(directory_, "/", key, kSuffix);
}

std::optional<std::string> DiskCache::Read(const std::string& key) const {
  if (!enabled()) return std::nullopt;
  const absl::StatusOr<std::string> file = ReadFile(PathOf(key));
  if (!file.ok()) return std::nullopt;
  const size_t header_size = file->find('\n') + 1;
  std::string blob = file->substr(header_size);
  if (file->substr(0, header_size) != HeaderOf(key, blob)) return std::nullopt;
  MarkUsed(PathOf(key));
  return blob;
}

void DiskCache::Write(const std::string& key, absl::string_view blob) const {
  if (!enabled()) return;
  const std::string file = absl::StrCat(HeaderOf(key, blob), blob);
  if (std::ssize(file) > max_bytes_) return;
  std::error_code ignored;
  fs::create_directories(directory_, ignored);
  if (!ReplaceFile(PathOf(key), file, /*durable=*/false).ok()) return;
  MarkUsed(PathOf(key));
  // Trimming reads the whole directory, so it comes about once for each 64th of the cap that is
  // written. A hash decides, which needs no count that processes share.
  const uint64_t interval = max_bytes_ / 64 + 1;
  if (XXH3_64bits(file.data(), file.size()) % interval < file.size()) Trim();
}

void DiskCache::Trim() const {
  struct Entry {
    fs::file_time_type used;
    int64_t bytes;
    std::string path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator it(directory_, error), end; !error && it != end;
       it.increment(error)) {
    if (!absl::StrContains(it->path().filename().string(), kSuffix)) continue;
    std::error_code gone;  // Another process may be trimming too.
    const auto bytes = static_cast<int64_t>(it->file_size(gone));
    if (!gone) entries.push_back({it->last_write_time(gone), bytes, it->path().string()});
  }
  std::sort(entries.begin(), entries.end(),
            [](const Entry& a, const Entry& b) { return a.used > b.used; });
  int64_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > max_bytes_) fs::remove(entry.path, error);
  }
}

}  // namespace tessera
