#include "cl/runtime/device.h"

#include <CL/cl_ext.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cl/runtime/query.h"
#include "cl/targets/profile.h"
#include "core/status.h"

namespace tessera {
namespace {

constexpr absl::string_view kDriverAdvice =
    "Install your GPU's OpenCL driver or, to run on the CPU, pocl (Debian and Ubuntu: "
    "pocl-opencl-icd). Drivers are listed in /etc/OpenCL/vendors, unless OCL_ICD_VENDORS is set.";

DeviceKind KindOf(cl_device_type type) {
  const bool cpu = (type & CL_DEVICE_TYPE_CPU) != 0;
  const bool gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
  // Simulators claim to be both.
  if (cpu == gpu) return DeviceKind::kOther;
  return gpu ? DeviceKind::kGpu : DeviceKind::kCpu;
}

void ReadLimits(Query& query, DeviceInfo& info) {
  const auto size = [&](cl_uint name) { return static_cast<int64_t>(query.Get<size_t>(name)); };
  const auto bytes = [&](cl_uint name) { return static_cast<int64_t>(query.Get<cl_ulong>(name)); };
  const auto count = [&](cl_uint name) { return static_cast<int>(query.Get<cl_uint>(name)); };
  info.compute_units = count(CL_DEVICE_MAX_COMPUTE_UNITS);
  info.max_work_group_size = static_cast<int>(size(CL_DEVICE_MAX_WORK_GROUP_SIZE));
  const auto item_sizes = query.List<size_t>(CL_DEVICE_MAX_WORK_ITEM_SIZES);
  for (size_t i = 0; i < info.max_work_item_sizes.size(); ++i) {
    info.max_work_item_sizes[i] =
        i < item_sizes.size() ? static_cast<int>(std::min<size_t>(item_sizes[i], INT_MAX)) : 1;
  }
  info.max_parameter_bytes =
      static_cast<int>(std::min<int64_t>(size(CL_DEVICE_MAX_PARAMETER_SIZE), INT_MAX));
  info.int64 =
      query.Text(CL_DEVICE_PROFILE) != "EMBEDDED_PROFILE" || info.HasExtension("cles_khr_int64");
  info.local_memory_bytes = bytes(CL_DEVICE_LOCAL_MEM_SIZE);
  info.global_memory_bytes = bytes(CL_DEVICE_GLOBAL_MEM_SIZE);
  info.max_allocation_bytes = bytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  info.preferred_float_width = count(CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT);
  info.native_half = info.HasExtension("cl_khr_fp16");
  info.subnormals = (bytes(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_DENORM) != 0;
  info.images = count(CL_DEVICE_IMAGE_SUPPORT) != 0;
  if (info.images) {
    info.max_image2d_width = size(CL_DEVICE_IMAGE2D_MAX_WIDTH);
    info.max_image2d_height = size(CL_DEVICE_IMAGE2D_MAX_HEIGHT);
    info.max_image1d_pixels = size(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE);
  }
  if (info.images && info.HasExtension("cl_khr_image2d_from_buffer")) {
    info.image_pitch_alignment = std::max(count(CL_DEVICE_IMAGE_PITCH_ALIGNMENT_KHR), 1);
    info.image_base_alignment = std::max(count(CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT_KHR), 1);
  }
  // Other drivers for the same cards answer this query too, but take no inline PTX.
  if (absl::StartsWith(info.platform, "NVIDIA") &&
      info.HasExtension("cl_nv_device_attribute_query")) {
    info.nvidia_compute_capability = 10 * count(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                                     count(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
  }
}

void SetDriverQuirks(DeviceInfo& info) {
  const bool oclgrind = info.platform == "Oclgrind";
  info.reports_stray_accesses = oclgrind;
  info.thread_unsafe = oclgrind;  // Its programs share an LLVM context without a lock.
  const bool pocl = info.platform == "Portable Computing Language";
  info.allocates_lazily = pocl && info.kind == DeviceKind::kCpu;
  info.frees_sub_buffers_twice = pocl;  // Seen in 7.1.
  info.compiles_again_for_binaries = pocl;
  const bool nvidia = info.nvidia_compute_capability > 0;
  info.understates_kernel_limits = nvidia;
  info.waits_report_aborts = nvidia;
}

// What OpenCL lets a device lack, the embedded profile most of all, and every kernel relies on.
// Empty if there is nothing.
absl::string_view Shortcoming(Query& query) {
  const auto floats = query.Get<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG);
  if (query.Get<cl_bool>(CL_DEVICE_AVAILABLE) == 0 ||
      query.Get<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) == 0) {
    return "is not available, or has no compiler";
  }
  if (query.Get<cl_bool>(CL_DEVICE_ENDIAN_LITTLE) == 0) return "is big-endian";
  if ((floats & CL_FP_ROUND_TO_NEAREST) == 0)
    return "rounds floats to zero, but Tessera's results need rounding to nearest";
  if ((floats & CL_FP_INF_NAN) == 0) return "has no infinity or NaN, which Tessera's kernels need";
  return "";
}

absl::StatusOr<std::vector<cl_device_id>> DevicesOf(cl_platform_id platform) {
  cl_uint count = 0;
  TESSERA_RETURN_IF_ERROR(
      ClStatus(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count), "clGetDeviceIDs"));
  std::vector<cl_device_id> ids(count);
  TESSERA_RETURN_IF_ERROR(ClStatus(
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, ids.data(), nullptr), "clGetDeviceIDs"));
  return ids;
}

void AddDevices(cl_platform_id platform, std::vector<Device>& devices,
                std::vector<std::string>& warnings) {
  const auto warn = [&](const absl::Status& status) {
    warnings.push_back(absl::StrCat(
        "platform \"", TESSERA_QUERY(clGetPlatformInfo, platform).Text(CL_PLATFORM_NAME),
        "\": ", status.message()));
  };
  const absl::StatusOr<std::vector<cl_device_id>> ids = DevicesOf(platform);
  if (!ids.ok()) return warn(ids.status());
  for (cl_device_id id : *ids) {
    absl::StatusOr<Device> device = DescribeDevice(id);
    if (device.ok()) {
      devices.push_back(*std::move(device));
    } else {
      warn(device.status());
    }
  }
}

// The devices that each reading of the selector finds, until one finds any.
std::vector<int> Matches(std::span<const Device> devices, const std::string& selector) {
  const int count = static_cast<int>(devices.size());
  const auto where = [&](const auto& matches) {
    std::vector<int> indices;
    for (int i = 0; i < count; ++i) {
      if (matches(devices[i].info)) indices.push_back(i);
    }
    return indices;
  };
  if (selector == "gpu" || selector == "cpu") {
    const DeviceKind kind = selector == "gpu" ? DeviceKind::kGpu : DeviceKind::kCpu;
    return where([&](const DeviceInfo& info) { return info.kind == kind; });
  }
  // A longer number, such as 4090, is part of a name.
  if (int index = 0; selector.size() <= 2 && absl::SimpleAtoi(selector, &index)) {
    return index >= 0 && index < count ? std::vector{index} : std::vector<int>();
  }
  const auto has = [&](const std::string& text) {
    return absl::StrContains(absl::AsciiStrToLower(text), selector);
  };
  std::vector<int> named = where([&](const DeviceInfo& info) { return has(info.name); });
  if (!named.empty()) return named;
  // pocl spells its name out everywhere but in its version.
  return where([&](const DeviceInfo& info) {
    return has(info.vendor) || has(info.platform) || has(info.version);
  });
}

}  // namespace

absl::StatusOr<Device> DescribeDevice(cl_device_id id) {
  Query query = TESSERA_QUERY(clGetDeviceInfo, id);
  cl_platform_id platform = query.Get<cl_platform_id>(CL_DEVICE_PLATFORM);
  TESSERA_RETURN_IF_ERROR(query.status());
  Query platform_query = TESSERA_QUERY(clGetPlatformInfo, platform);
  DeviceInfo info = {
      .name = query.Text(CL_DEVICE_NAME),
      .vendor = query.Text(CL_DEVICE_VENDOR),
      .platform = platform_query.Text(CL_PLATFORM_NAME),
      .version = query.Text(CL_DEVICE_VERSION),
      .driver_version = query.Text(CL_DRIVER_VERSION),
      .extensions = absl::StrSplit(query.Text(CL_DEVICE_EXTENSIONS), ' ', absl::SkipEmpty()),
      .kind = KindOf(query.Get<cl_device_type>(CL_DEVICE_TYPE))};
  TESSERA_RETURN_IF_ERROR(platform_query.status());
  if (absl::StartsWith(info.version, "OpenCL 1.0") ||
      absl::StartsWith(info.version, "OpenCL 1.1")) {
    return Unimplemented(info.name, " has ", info.version, ", but Tessera needs OpenCL 1.2");
  }
  ReadLimits(query, info);
  SetDriverQuirks(info);
  const absl::string_view shortcoming = Shortcoming(query);
  TESSERA_RETURN_IF_ERROR(WithContext(info.name, query.status()));
  if (!shortcoming.empty()) return Unimplemented(info.name, " ", shortcoming);
  info.target = DetectTarget(info);
  return Device{id, std::move(info)};
}

absl::StatusOr<std::vector<Device>> ListDevices(std::vector<std::string>* warnings) {
  cl_uint count = 0;
  if (const cl_int code = clGetPlatformIDs(0, nullptr, &count); code != CL_PLATFORM_NOT_FOUND_KHR) {
    TESSERA_RETURN_IF_ERROR(ClStatus(code, "clGetPlatformIDs"));
  }
  if (count == 0) {
    return absl::NotFoundError(absl::StrCat("no OpenCL driver was found. ", kDriverAdvice));
  }
  std::vector<cl_platform_id> platforms(count);
  TESSERA_RETURN_IF_ERROR(
      ClStatus(clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs"));
  std::vector<Device> devices;
  std::vector<std::string> failures;
  for (cl_platform_id platform : platforms) AddDevices(platform, devices, failures);
  if (warnings != nullptr) warnings->insert(warnings->end(), failures.begin(), failures.end());
  if (devices.empty()) {
    return absl::NotFoundError(absl::StrCat("no OpenCL device was found (",
                                            absl::StrJoin(failures, "; "), "). ", kDriverAdvice));
  }
  return devices;
}

absl::StatusOr<int> MatchDevice(std::span<const Device> devices, absl::string_view selector) {
  const std::vector<int> matches =
      Matches(devices, absl::AsciiStrToLower(absl::StripAsciiWhitespace(selector)));
  for (const int index : matches) {
    if (devices[index].info.kind == DeviceKind::kGpu) return index;
  }
  if (!matches.empty()) return matches.front();
  std::string message = absl::StrCat("no device matches \"", selector, "\"; the devices are");
  for (size_t i = 0; i < devices.size(); ++i) {
    absl::StrAppend(&message, i == 0 ? " " : ", ", i, ": ", devices[i].info.name);
  }
  absl::StrAppend(
      &message, ". Choose one by its index or by part of its name. One that is not ",
      "listed needs its OpenCL driver, named in /etc/OpenCL/vendors, and permission to ",
      "open its files in /dev.");
  return absl::NotFoundError(message);
}

absl::StatusOr<Device> SelectDevice(absl::string_view selector) {
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Device> devices, ListDevices());
  const char* variable = selector.empty() ? std::getenv("TESSERA_DEVICE") : nullptr;
  const absl::StatusOr<int> index = MatchDevice(devices, variable != nullptr ? variable : selector);
  if (index.ok()) return devices[*index];
  return variable != nullptr ? WithContext("TESSERA_DEVICE", index.status()) : index.status();
}

}  // namespace tessera
