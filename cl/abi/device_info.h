// What kernel generation and heuristics may know about a device. Plain data: a test can make one
// up.

#ifndef TESSERA_CL_ABI_DEVICE_INFO_H_
#define TESSERA_CL_ABI_DEVICE_INFO_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tessera {

// The family whose heuristics choose variants. It says nothing about which instructions exist, so
// any target can be forced on any device.
enum class Target {
  kGeneric,
  kCpu,
  kMaliMidgard,
  kMaliBifrost,
  kMaliValhall,  // And later.
  kAdreno,
  kAmd,
  kIntel,
  kNvidia,
};

// "generic", "cpu", "midgard", "bifrost", "valhall", "adreno", "amd", "intel", "nvidia".
absl::string_view NameOf(Target target);
absl::StatusOr<Target> ParseTarget(absl::string_view name);
std::vector<Target> AllTargets();

enum class DeviceKind { kCpu, kGpu, kOther };

struct DeviceInfo {
  bool HasExtension(absl::string_view extension) const;

  std::string name;
  std::string vendor;
  std::string platform;
  std::string version;
  std::string driver_version;
  std::vector<std::string> extensions;
  DeviceKind kind = DeviceKind::kOther;
  Target target = Target::kGeneric;

  int compute_units = 1;
  int max_work_group_size = 256;
  int64_t local_memory_bytes = 32768;
  int64_t global_memory_bytes = 0;
  int64_t max_allocation_bytes = 0;
  int preferred_float_width = 4;

  bool native_half = false;  // cl_khr_fp16
  bool subnormals = true;    // Whether f32 arithmetic keeps them. OpenCL lets it flush them.
  bool images = false;
  int64_t max_image2d_width = 0;
  int64_t max_image2d_height = 0;
  int64_t max_image1d_pixels = 0;
  // In pixels, for a 2D image over a buffer. Both are 0 without cl_khr_image2d_from_buffer.
  int image_pitch_alignment = 0;
  int image_base_alignment = 0;

  // 10 * major + minor on NVIDIA's driver, which accepts inline PTX; otherwise 0. In
  // PlanningInfo it is also 0 if the instructions of Ampere and later fail their self-test.
  int nvidia_compute_capability = 0;
  // Whether programs retargeted to sm_90a work. That rests on undocumented driver behaviour, so it
  // is set only once a self-test has passed.
  bool hopper_instructions = false;
  // Internal: whether heuristics count the host's launch overhead. Planning copies it from
  // PlanOptions::weigh_launches.
  bool weigh_launches = false;

  std::array<int, 3> max_work_item_sizes = {1024, 1024, 1024};  // Along each dimension of a group.
  int max_parameter_bytes = 1024;                               // Of all of a kernel's together.
  bool int64 = true;  // The embedded profile need not have 64-bit integers.

  // Internal from here on: the driver's quirks. DescribeDevice sets them, so that no other code
  // needs to know a driver by its name.

  // It reports every access outside an allocation, even an unused read. Padding would hide those.
  bool reports_stray_accesses = false;
  // It breaks if two threads build, create, release or run kernels at once.
  bool thread_unsafe = false;
  // It allocates memory only at its first use, and then aborts if there is too little.
  bool allocates_lazily = false;
  // It understates the local memory and the work-group size that a kernel may have.
  bool understates_kernel_limits = false;
  // After a kernel aborts, every later wait fails. OpenCL promises that only of the kernel's event.
  bool waits_report_aborts = false;
  // It makes sub-buffers of its own, to cover a parent that a command names or a sub-buffer's
  // unaligned end, and may free them twice.
  bool frees_sub_buffers_twice = false;
  // Asking for a program's binary compiles its kernels once more, and it has a cache of its own.
  bool compiles_again_for_binaries = false;
};

}  // namespace tessera

#endif  // TESSERA_CL_ABI_DEVICE_INFO_H_
