// A directory of checksummed blobs that any number of threads and processes may share.
//
// It is only a cache: a damaged entry or an unusable directory is a miss, never an error. It
// touches no file whose name is not one of its own.

#ifndef TESSERA_CL_RUNTIME_DISK_CACHE_H_
#define TESSERA_CL_RUNTIME_DISK_CACHE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"

namespace tessera {

// 32 hexadecimal digits that depend on each field and on where it ends. The same in every process.
std::string Digest(std::span<const absl::string_view> fields);

// $TESSERA_CACHE_DIR, else "tessera" in $XDG_CACHE_HOME or $HOME/.cache, else empty.
std::string DefaultCacheDirectory();

class DiskCache {
 public:
  // An empty directory name turns the cache off.
  DiskCache(std::string directory, int64_t max_bytes)
      : directory_(std::move(directory)), max_bytes_(max_bytes) {}

  bool enabled() const { return !directory_.empty() && max_bytes_ > 0; }
  // Keys come from Digest.
  std::optional<std::string> Read(const std::string& key) const;
  void Write(const std::string& key, absl::string_view blob) const;

 private:
  std::string PathOf(const std::string& key) const;
  void Trim() const;

  std::string directory_;
  int64_t max_bytes_;
};

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_DISK_CACHE_H_
