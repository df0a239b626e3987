// The built programs of one OpenCL context and device, backed by their binaries on disk.
//
// Threads build different programs at once, and wait for each other on the same one. A failure is
// not remembered. On disk, a kernel of a bundle has a small entry with the key of that program.

#ifndef TESSERA_CL_RUNTIME_PROGRAM_CACHE_H_
#define TESSERA_CL_RUNTIME_PROGRAM_CACHE_H_

#include <CL/cl.h>

#include <map>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cl/abi/kernel_source.h"
#include "cl/runtime/bundle.h"
#include "cl/runtime/context.h"
#include "cl/runtime/device.h"
#include "cl/runtime/disk_cache.h"
#include "cl/runtime/handle.h"
#include "cl/runtime/internals.h"

namespace tessera {

// Of all that decides what the compiler makes of `source`, on a given device and driver.
std::string SourceDigest(const KernelSource& source);

// The size and date of the driver's library, since nightly builds share a version string. Empty if
// the library cannot be found.
absl::StatusOr<std::string> DriverBuildOf(cl_device_id device);

class ProgramCache {
 public:
  // `context` must outlive the cache.
  ProgramCache(cl_context context, const Device& device, absl::string_view driver_build,
               DiskCache disk);

  // `digest` is the source's SourceDigest, here and below.
  absl::StatusOr<BuiltProgram> Get(const KernelSource& source, absl::string_view digest);
  // Whether it is in memory, after loading it from the disk if it is there.
  bool Has(const KernelSource& source, absl::string_view digest);
  absl::Status Add(const Bundle& bundle);
  CacheStatistics statistics() const;

 private:
  struct Entry {
    std::mutex mutex;  // Held while the program is built.
    BuiltProgram built;
  };

  std::string KeyOf(absl::string_view digest) const;
  Entry& EntryOf(const std::string& key);
  // These need the lock of the key's entry.
  bool Load(const KernelSource& source, const std::string& key, BuiltProgram& built);
  bool LoadStored(const KernelSource& source, const std::string& key, bool as_text,
                  BuiltProgram& built);
  absl::StatusOr<ProgramHandle> Compile(const KernelSource& source, const std::string& key,
                                        bool as_text);
  absl::StatusOr<ProgramHandle> FromText(const KernelSource& source) const;
  absl::StatusOr<ProgramHandle> FromBinary(const KernelSource& source,
                                           const std::string& binary) const;
  absl::Status Build(const KernelSource& source, cl_program program) const;
  absl::StatusOr<std::string> BinaryOf(cl_program program) const;
  void Count(int64_t CacheStatistics::* counter);

  cl_context context_;
  cl_device_id device_;
  std::string device_digest_;
  DiskCache disk_;
  bool bundles_as_text_;  // On disk, for the driver to find in its own cache.

  mutable std::mutex mutex_;  // Guards the two below. Entries are never removed.
  std::map<std::string, Entry> entries_;
  CacheStatistics statistics_;
};

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_PROGRAM_CACHE_H_
