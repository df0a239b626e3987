#include <algorithm>
#include <initializer_list>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "cl/runtime/device.h"

namespace tessera {
namespace {

// Lower-case runs of letters and digits: "Mali-G52 r1p0" is mali, g52, r1p0.
class Words {
 public:
  explicit Words(absl::string_view text)
      : words_(absl::StrSplit(absl::AsciiStrToLower(text), absl::ByAnyChar(" -_(),./:[]"),
                              absl::SkipEmpty())) {}

  bool HasAny(std::initializer_list<absl::string_view> wanted) const {
    return std::find_first_of(words_.begin(), words_.end(), wanted.begin(), wanted.end()) !=
           words_.end();
  }

  // Whether a word is `prefix` and then a digit.
  bool HasModel(absl::string_view prefix) const {
    return std::any_of(words_.begin(), words_.end(), [&](const std::string& word) {
      return absl::StartsWith(word, prefix) && absl::ascii_isdigit(word[prefix.size()]);
    });
  }

 private:
  std::vector<std::string> words_;
};

// Midgard and Bifrost are closed lists, so every other Mali is newer.
Target MaliGeneration(const Words& name) {
  if (name.HasModel("t")) return Target::kMaliMidgard;
  const bool bifrost = name.HasAny({"g31", "g51", "g52", "g71", "g72", "g76"});
  return bifrost ? Target::kMaliBifrost : Target::kMaliValhall;
}

}  // namespace

Target DetectTarget(const DeviceInfo& device) {
  // First, since processors carry the names of GPU makers, and sometimes of their GPUs.
  if (device.kind == DeviceKind::kCpu) return Target::kCpu;
  if (device.kind != DeviceKind::kGpu) return Target::kGeneric;

  const Words name(device.name);
  if (name.HasAny({"mali", "immortalis"})) return MaliGeneration(name);
  // Some drivers name only a chip, and others only themselves as the vendor.
  const Words all(absl::StrCat(device.name, " ", device.vendor, " ", device.version));
  if (all.HasAny({"adreno", "qualcomm"})) return Target::kAdreno;
  if (all.HasAny({"nvidia", "geforce"})) return Target::kNvidia;
  if (all.HasAny({"amd", "radeon"}) || name.HasModel("gfx") ||
      absl::StartsWith(device.vendor, "Advanced Micro Devices")) {
    return Target::kAmd;
  }
  return all.HasAny({"intel"}) ? Target::kIntel : Target::kGeneric;
}

}  // namespace tessera
