#include "conformance/check/capability.h"

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "conformance/check/guarded_tensor.h"
#include "core/math.h"

namespace tessera::conformance {
namespace {

template <typename T>
void RaiseTo(T& value, int64_t least) {
  value = std::max(value, static_cast<T>(least));
}

struct Capability {
  const char* name;
  void (*grant)(DeviceInfo&);  // Changes nothing if the device has it.
};

constexpr Capability kCapabilities[] = {
    {"images",
     [](DeviceInfo& device) {
       if (device.images) return;
       device.images = true;
       device.max_image2d_width = device.max_image2d_height = device.max_image1d_pixels = 1 << 30;
     }},
    {"larger images",
     [](DeviceInfo& device) {
       RaiseTo(device.max_image2d_width, 1 << 30);
       RaiseTo(device.max_image2d_height, 1 << 30);
       RaiseTo(device.max_image1d_pixels, 1 << 30);
     }},
    {"cl_khr_fp16", [](DeviceInfo& device) { device.native_half = true; }},
    {"work-groups of 1024", [](DeviceInfo& device) { RaiseTo(device.max_work_group_size, 1024); }},
    {"more local memory", [](DeviceInfo& device) { RaiseTo(device.local_memory_bytes, 1 << 18); }},
    {"NVIDIA's mma instructions",
     [](DeviceInfo& device) { RaiseTo(device.nvidia_compute_capability, 80); }},
    {"NVIDIA's Hopper instructions",
     [](DeviceInfo& device) {
       device.nvidia_compute_capability = 90;
       device.hopper_instructions = true;
     }},
    {"larger allocations",
     [](DeviceInfo& device) { RaiseTo(device.max_allocation_bytes, int64_t{1} << 60); }},
};

std::optional<std::string> MissingForTensor(const TensorInfo& info, const DeviceInfo& device) {
  // The harness keeps even a broadcast tensor dense on the host.
  const int64_t elements = std::max(info.span(), info.elements());
  const int64_t room = device.max_allocation_bytes - static_cast<int64_t>(3 * kGuardBytes);
  if (elements > room / SizeOf(info.dtype)) {
    return absl::StrCat("allocations of ", elements, " ", NameOf(info.dtype), " elements");
  }
  if (info.storage == Storage::kBuffer) return std::nullopt;
  if (!device.images) return "images";
  if (info.storage == Storage::kImage2dOverBuffer && device.image_pitch_alignment == 0) {
    return "cl_khr_image2d_from_buffer";
  }
  if (info.elements() == 0) return std::nullopt;
  const int64_t row = info.rank() == 0 ? 1 : info.dim(-1);
  const bool fits = info.storage == Storage::kImage1d
                        ? CeilDiv(info.span(), kPixelLanes) <= device.max_image1d_pixels
                        : CeilDiv(row, kPixelLanes) <= device.max_image2d_width &&
                              info.elements() / row <= device.max_image2d_height;
  if (!fits) return "larger images";
  return std::nullopt;
}

}  // namespace

std::optional<std::string> MissingForTensors(const Problem& problem, const DeviceInfo& device) {
  for (const auto& [slot, info] : problem.tensors()) {
    if (auto missing = MissingForTensor(info, device)) return missing;
  }
  return std::nullopt;
}

std::optional<std::string> MissingForVariant(const Problem& problem, const Variant& variant,
                                             const Implementation& implementation,
                                             const DeviceInfo& device) {
  DeviceInfo better = device;
  const auto write = [&] { return implementation.write(problem, better, variant).status(); };
  if (!absl::IsUnimplemented(write())) return std::nullopt;
  // Grants add up, since a variant may need several.
  for (const Capability& capability : kCapabilities) {
    capability.grant(better);
    if (write().ok()) return capability.name;
  }
  return std::nullopt;
}

bool IsDeclined(const Problem& problem, const Variant& variant,
                const Implementation& implementation, const DeviceInfo& device) {
  if (implementation.name == kBuiltInName) return false;
  const absl::StatusOr<Implementation> registered = FindImplementation(problem.op());
  return registered.ok() && registered->name == implementation.name &&
         absl::IsUnimplemented(implementation.write(problem, device, variant).status());
}

}  // namespace tessera::conformance
