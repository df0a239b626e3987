#include "tools/commands/shared/fresh_caches.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/string_view.h"
#include "cl/runtime/disk_cache.h"
#include "core/status.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

constexpr char kPrefix[] = "tessera-fresh-";
// Its owner locks this file and then writes a byte to it, so one that has the byte and no lock was
// left by a killed process.
constexpr char kLockName[] = ".tessera-fresh.lock";

constexpr const char* kDriverVariables[] = {
    "POCL_CACHE_DIR",
    "CUDA_CACHE_PATH",              // NVIDIA's OpenCL.
    "__GL_SHADER_DISK_CACHE_PATH",  // NVIDIA's Vulkan, under clvk.
    "MESA_SHADER_CACHE_DIR",        // Rusticl, and Mesa's Vulkan drivers.
    "MESA_GLSL_CACHE_DIR",          // Its older name.
    "NEO_CACHE_DIR",                // Intel's GPUs.
    "cl_cache_dir",                 // Its older name.
    "AMD_COMGR_CACHE_DIR",
    "XDG_CACHE_HOME",  // Where most others keep theirs.
};

void RemoveAbandoned(const fs::path& parent) {
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), end; entry != end; entry.increment(error)) {
    if (!entry->path().filename().string().starts_with(kPrefix) || entry->is_symlink(error))
      continue;
    const runner::FileDescriptor lock(
        open((entry->path() / kLockName).c_str(), O_RDWR | O_CLOEXEC));
    if (lock.valid() && lseek(lock.get(), 0, SEEK_END) > 0 &&
        flock(lock.get(), LOCK_EX | LOCK_NB) == 0)
      fs::remove_all(entry->path(), error);
  }
}

// pocl loads its kernels from its cache, as shared libraries.
bool ForbidsCode(const fs::path& directory) {
  struct statvfs volume = {};
  return statvfs(directory.c_str(), &volume) == 0 && (volume.f_flag & ST_NOEXEC) != 0;
}

}  // namespace

FreshCaches::~FreshCaches() {
  std::error_code ignored;
  if (!directory_.empty()) fs::remove_all(directory_, ignored);
}

bool FreshCaches::CreateIn(const fs::path& parent) {
  std::error_code error;
  std::string name = fs::absolute(parent, error) / (kPrefix + std::string("XXXXXX"));
  if (parent.empty() || mkdtemp(name.data()) == nullptr) return false;
  directory_ = name;
  lock_ = runner::FileDescriptor(
      open((directory_ / kLockName).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (flock(lock_.get(), LOCK_EX) == 0 && write(lock_.get(), "\n", 1) == 1) RemoveAbandoned(parent);
  return true;
}

absl::Status FreshCaches::Install() {
  const std::string usual = DefaultCacheDirectory();
  std::error_code error;
  if (!usual.empty()) fs::create_directories(usual, error);
  // A sweep's programs can take gigabytes, and the temporary directory is often in memory.
  std::vector<fs::path> places = {
      usual, std::string(absl::NullSafeStringView(std::getenv("POCL_CACHE_DIR"))),
      fs::temp_directory_path(error), "/tmp"};
  std::stable_partition(places.begin(), places.end(),
                        [](const fs::path& place) { return !ForbidsCode(place); });
  if (std::ranges::none_of(places, [&](const fs::path& place) { return CreateIn(place); }))
    return InvalidArgument(
        "there is nowhere to keep this run's programs; set TESSERA_CACHE_DIR to ",
        "a directory that can be written");

  for (const char* variable : kDriverVariables) {
    const fs::path own = directory_ / variable;
    fs::create_directory(own, error);
    setenv(variable, own.c_str(), /*replace=*/1);
  }
  unsetenv("CLVK_CACHE_DIR");  // It is off by default, and processes cannot share it.
  setenv("TESSERA_CACHE_DIR", usual.empty() ? "" : directory_.c_str(), /*replace=*/1);
  return absl::OkStatus();
}

}  // namespace tessera
