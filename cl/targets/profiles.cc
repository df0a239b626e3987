// The list of the families.

#include <algorithm>
#include <vector>

#include "cl/targets/adreno/profile.h"
#include "cl/targets/amd/profile.h"
#include "cl/targets/cpu/profile.h"
#include "cl/targets/intel/profile.h"
#include "cl/targets/mali/profile.h"
#include "cl/targets/nvidia/profile.h"
#include "cl/targets/profile.h"

namespace tessera {
namespace {

// The generic profile comes first. A GPU belongs to the first family that recognises it.
const std::vector<TargetProfile>& AllProfiles() {
  static const auto* const profiles = new std::vector<TargetProfile>{
      TargetProfile{}, CpuProfile(),    MidgardProfile(), BifrostProfile(), ValhallProfile(),
      AdrenoProfile(), NvidiaProfile(), AmdProfile(),     IntelProfile()};
  return *profiles;
}

}  // namespace

const TargetProfile& ProfileOf(const DeviceInfo& device) {
  const auto found = std::ranges::find(AllProfiles(), device.target, &TargetProfile::target);
  return found != AllProfiles().end() ? *found : AllProfiles().front();
}

Target DetectTarget(const DeviceInfo& device) {
  // First, since processors carry the names of GPU makers, and sometimes of their GPUs.
  if (device.kind == DeviceKind::kCpu) return Target::kCpu;
  if (device.kind != DeviceKind::kGpu) return Target::kGeneric;
  const DeviceNames names(device);
  for (const TargetProfile& profile : AllProfiles()) {
    if (profile.recognises != nullptr && profile.recognises(names)) return profile.target;
  }
  return Target::kGeneric;
}

}  // namespace tessera
