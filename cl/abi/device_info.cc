#include "cl/abi/device_info.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"
#include "core/status.h"

namespace tessera {
namespace {

// In the order of the enumerators.
constexpr std::array<absl::string_view, 9> kTargetNames = {
    "generic", "cpu", "midgard", "bifrost", "valhall", "adreno", "amd", "intel", "nvidia"};

}  // namespace

absl::string_view NameOf(Target target) { return kTargetNames[static_cast<size_t>(target)]; }

absl::StatusOr<Target> ParseTarget(absl::string_view name) {
  for (const Target target : AllTargets()) {
    if (NameOf(target) == name) return target;
  }
  return InvalidArgument("unknown target \"", name, "\"; the targets are ",
                         absl::StrJoin(kTargetNames, ", "));
}

std::vector<Target> AllTargets() {
  std::vector<Target> targets(kTargetNames.size());
  for (size_t i = 0; i < targets.size(); ++i) targets[i] = static_cast<Target>(i);
  return targets;
}

bool DeviceInfo::HasExtension(absl::string_view extension) const {
  return std::find(extensions.begin(), extensions.end(), extension) != extensions.end();
}

}  // namespace tessera
