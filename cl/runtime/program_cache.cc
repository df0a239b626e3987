#include "cl/runtime/program_cache.h"

#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "cl/runtime/query.h"
#include "core/status.h"

namespace tessera {
namespace {

absl::Status ApplyEdits(const KernelSource& source, std::string& binary) {
  for (const KernelSource::BinaryEdit& edit : source.binary_edits) {
    if (absl::StrReplaceAll({{edit.from, edit.to}}, &binary) == 0) {
      return Unimplemented("this driver's binary has no \"", edit.from, "\" to replace");
    }
  }
  return absl::OkStatus();
}

std::string KeyOfLink(const std::string& key) {
  return Digest(std::array<absl::string_view, 2>{key, "bundle"});
}

// The path of the loaded library that holds the address, or nothing.
std::string LibraryAt(uintptr_t address) {
  struct Search {
    uintptr_t address;
    const char* path = "";
  } search = {address};
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* data) {
        auto& [wanted, path] = *static_cast<Search*>(data);
        for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD ||
              wanted - library->dlpi_addr - segment.p_vaddr >= segment.p_memsz)
            continue;
          path = library->dlpi_name;
          return 1;
        }
        return 0;
      },
      &search);
  return search.path;
}

}  // namespace

absl::StatusOr<std::string> DriverBuildOf(cl_device_id device) {
  Query query = TESSERA_QUERY(clGetDeviceInfo, device);
  cl_platform_id platform = query.Get<cl_platform_id>(CL_DEVICE_PLATFORM);
  TESSERA_RETURN_IF_ERROR(query.status());
  Query platform_query = TESSERA_QUERY(clGetPlatformInfo, platform);
  const bool icd = absl::StrContains(platform_query.Text(CL_PLATFORM_EXTENSIONS), "cl_khr_icd");
  TESSERA_RETURN_IF_ERROR(platform_query.status());
  // Under cl_khr_icd each object starts with the address of its driver's table of functions.
  // Without it there is no loader, and the functions are the driver's own.
  const std::string library = LibraryAt(icd ? *reinterpret_cast<const uintptr_t*>(device)
                                            : reinterpret_cast<uintptr_t>(&clGetPlatformIDs));
  struct stat file = {};
  if (stat(library.c_str(), &file) != 0) return "";
  return absl::StrCat(file.st_size, " bytes of ", file.st_mtime);
}

std::string SourceDigest(const KernelSource& source) {
  std::vector<absl::string_view> fields = {source.text, source.build_options};
  for (const KernelSource::BinaryEdit& edit : source.binary_edits) {
    fields.insert(fields.end(), {edit.from, edit.to});
  }
  return Digest(fields);
}

ProgramCache::ProgramCache(cl_context context, const Device& device, absl::string_view driver_build,
                           DiskCache disk)
    : context_(context),
      device_(device.id),
      device_digest_(Digest(std::array<absl::string_view, 6>{
          device.info.name, device.info.vendor, device.info.platform, device.info.version,
          device.info.driver_version, driver_build})),
      disk_(std::move(disk)),
      bundles_as_text_(device.info.compiles_again_for_binaries) {}

std::string ProgramCache::KeyOf(absl::string_view digest) const {
  return Digest(std::array<absl::string_view, 2>{device_digest_, digest});
}

ProgramCache::Entry& ProgramCache::EntryOf(const std::string& key) {
  const std::lock_guard lock(mutex_);
  return entries_[key];
}

absl::StatusOr<BuiltProgram> ProgramCache::Get(const KernelSource& source,
                                               absl::string_view digest) {
  const std::string key = KeyOf(digest);
  auto& [mutex, built] = EntryOf(key);
  const std::lock_guard lock(mutex);
  if (built.program.get() != nullptr) {
    Count(&CacheStatistics::memory_hits);
  } else if (!Load(source, key, built)) {
    TESSERA_ASSIGN_OR_RETURN(built.program, Compile(source, key, /*as_text=*/false));
  }
  // One text may hold several kernels.
  return BuiltProgram{built.program, built.kernel_name.empty() ? source.name : built.kernel_name};
}

bool ProgramCache::Has(const KernelSource& source, absl::string_view digest) {
  const std::string key = KeyOf(digest);
  auto& [mutex, built] = EntryOf(key);
  const std::lock_guard lock(mutex);
  return built.program.get() != nullptr || Load(source, key, built);
}

absl::Status ProgramCache::Add(const Bundle& bundle) {
  if (bundle.size() == 1) return Get(*bundle.front(), SourceDigest(*bundle.front())).status();
  const KernelSource joined = SourceOf(bundle);
  const std::string bundle_key = KeyOf(SourceDigest(joined));
  TESSERA_ASSIGN_OR_RETURN(const ProgramHandle program,
                           Compile(joined, bundle_key, bundles_as_text_));
  for (const KernelSource* source : bundle) {
    const std::string key = KeyOf(SourceDigest(*source));
    auto& [mutex, built] = EntryOf(key);
    const std::lock_guard lock(mutex);
    built = {program, NameInBundle(*source)};
    disk_.Write(KeyOfLink(key), bundle_key);
  }
  return absl::OkStatus();
}

CacheStatistics ProgramCache::statistics() const {
  const std::lock_guard lock(mutex_);
  return statistics_;
}

void ProgramCache::Count(int64_t CacheStatistics::* counter) {
  const std::lock_guard lock(mutex_);
  ++(statistics_.*counter);
}

bool ProgramCache::Load(const KernelSource& source, const std::string& key, BuiltProgram& built) {
  if (LoadStored(source, key, /*as_text=*/false, built)) return true;
  const std::optional<std::string> bundle_key = disk_.Read(KeyOfLink(key));
  if (!bundle_key.has_value() || *bundle_key == key) return false;
  auto& [mutex, whole] = EntryOf(*bundle_key);
  const std::lock_guard lock(mutex);
  if (whole.program.get() == nullptr && !LoadStored(source, *bundle_key, bundles_as_text_, whole))
    return false;
  built = {whole.program, NameInBundle(source)};
  return true;
}

bool ProgramCache::LoadStored(const KernelSource& source, const std::string& key, bool as_text,
                              BuiltProgram& built) {
  const std::optional<std::string> stored = disk_.Read(key);
  if (!stored.has_value()) return false;
  // A driver may refuse a whole entry, if it was updated without a new version number.
  absl::StatusOr<ProgramHandle> program =
      as_text ? FromText({.text = *stored, .build_options = source.build_options})
              : FromBinary(source, *stored);
  if (!program.ok()) return false;
  Count(&CacheStatistics::disk_hits);
  built.program = *std::move(program);
  return true;
}

absl::StatusOr<ProgramHandle> ProgramCache::Compile(const KernelSource& source,
                                                    const std::string& key, bool as_text) {
  TESSERA_ASSIGN_OR_RETURN(ProgramHandle program, FromText(source));
  if (as_text) {
    disk_.Write(key, source.text);
  } else if (!source.binary_edits.empty()) {
    TESSERA_ASSIGN_OR_RETURN(std::string binary, BinaryOf(program.get()));
    TESSERA_RETURN_IF_ERROR(ApplyEdits(source, binary));
    TESSERA_ASSIGN_OR_RETURN(program, FromBinary(source, binary));
    disk_.Write(key, binary);
  } else if (disk_.enabled()) {
    if (const absl::StatusOr<std::string> binary = BinaryOf(program.get()); binary.ok()) {
      disk_.Write(key, *binary);
    }
  }
  Count(&CacheStatistics::compiled);
  return program;
}

absl::StatusOr<ProgramHandle> ProgramCache::FromText(const KernelSource& source) const {
  const char* text = source.text.c_str();
  cl_int code = CL_SUCCESS;
  auto program =
      ProgramHandle::Adopt(clCreateProgramWithSource(context_, 1, &text, nullptr, &code));
  TESSERA_RETURN_IF_ERROR(ClStatus(code, "clCreateProgramWithSource"));
  TESSERA_RETURN_IF_ERROR(Build(source, program.get()));
  return program;
}

absl::StatusOr<ProgramHandle> ProgramCache::FromBinary(const KernelSource& source,
                                                       const std::string& binary) const {
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const size_t size = binary.size();
  cl_int code = CL_SUCCESS;
  auto program = ProgramHandle::Adopt(
      clCreateProgramWithBinary(context_, 1, &device_, &size, &bytes, nullptr, &code));
  TESSERA_RETURN_IF_ERROR(ClStatus(code, "clCreateProgramWithBinary"));
  TESSERA_RETURN_IF_ERROR(Build(source, program.get()));
  return program;
}

absl::Status ProgramCache::Build(const KernelSource& source, cl_program program) const {
  // Some compilers count their warnings on the process's stderr.
  const std::string options = absl::StrCat("-w ", source.build_options);
  const absl::Status status = ClStatus(
      clBuildProgram(program, 1, &device_, options.c_str(), nullptr, nullptr), "clBuildProgram");
  if (status.ok()) return absl::OkStatus();
  const std::string log =
      TESSERA_QUERY(clGetProgramBuildInfo, program, device_).Text(CL_PROGRAM_BUILD_LOG);
  return {status.code(), absl::StrCat(status.message(), ":\n", log)};
}

// A program lists a binary for each device of its context, which may be the caller's.
absl::StatusOr<std::string> ProgramCache::BinaryOf(cl_program program) const {
  Query query = TESSERA_QUERY(clGetProgramInfo, program);
  const auto devices = query.List<cl_device_id>(CL_PROGRAM_DEVICES);
  const auto sizes = query.List<size_t>(CL_PROGRAM_BINARY_SIZES);
  TESSERA_RETURN_IF_ERROR(query.status());
  const size_t index = std::find(devices.begin(), devices.end(), device_) - devices.begin();
  if (index >= sizes.size() || sizes[index] == 0) {
    return Unimplemented("this driver gives no program binaries");
  }
  std::string binary(sizes[index], '\0');
  std::vector<char*> targets(sizes.size());
  targets[index] = binary.data();
  TESSERA_RETURN_IF_ERROR(
      ClStatus(clGetProgramInfo(program, CL_PROGRAM_BINARIES, targets.size() * sizeof(char*),
                                targets.data(), nullptr),
               "clGetProgramInfo"));
  return binary;
}

}  // namespace tessera
