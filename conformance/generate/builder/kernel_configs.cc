#include "conformance/generate/builder/kernel_configs.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "conformance/check/variant_tile.h"

namespace tessera::conformance {
namespace {

// The portable emulation of tensor cores. It takes the parameters of mma and wgmma, and stands in
// for them on any device.
constexpr char kStandIn[] = "matrix_portable";
constexpr char kMma[] = "mma";
constexpr char kWgmma[] = "wgmma";

// A convolution's method comes before the family of its product, as in "im2col.mma".
std::string ProductFamily(const std::string& family) {
  return family.substr(family.rfind('.') + 1);
}

bool UsesMatrixUnits(const std::string& family) {
  return ProductFamily(family) == kMma || ProductFamily(family) == kWgmma;
}

DeviceInfo WithTarget(DeviceInfo device, Target target) {
  device.target = target;
  return device;
}

// The device as it would be with the tensor cores of Ampere or Hopper.
DeviceInfo WithMatrixUnits(const DeviceInfo& device, bool hopper) {
  DeviceInfo changed = WithTarget(device, Target::kNvidia);
  changed.nvidia_compute_capability = hopper ? 90 : 80;
  changed.hopper_instructions = hopper;
  return changed;
}

// The number of split-K slices is a kernel argument, so all splits share a program.
Variant ProgramOf(Variant variant) {
  if (variant.parameters.contains("split")) variant.parameters["split"] = 2;
  return variant;
}

struct Candidate {
  Variant variant;
  std::vector<std::string> values;  // "key=value", as far as they decide the program.
  std::vector<std::string> types;   // For which it is listed.
};

std::vector<std::string> ValuesOf(const Variant& variant) {
  std::vector<std::string> values;
  for (const auto& [key, value] : ProgramOf(variant).parameters) {
    values.push_back(absl::StrCat(key, "=", value));
  }
  return values;
}

// Each family's distinct programs, in the order added.
class Candidates {
 public:
  void Add(const Variant& variant, const std::string& type) {
    std::vector<Candidate>& family = families_[variant.family];
    const auto [at, added] = positions_.emplace(FormatVariant(ProgramOf(variant)), family.size());
    if (added) family.push_back({.variant = variant, .values = ValuesOf(variant)});
    std::vector<std::string>& types = family[at->second].types;
    if (std::ranges::count(types, type) == 0) types.push_back(type);
  }

  const std::map<std::string, std::vector<Candidate>>& families() const { return families_; }

 private:
  std::map<std::string, std::vector<Candidate>> families_;
  std::map<std::string, size_t> positions_;
};

class ConfigPicker {
 public:
  ConfigPicker(const ConfigSpace& space, SuiteBuilder& suite) : space_(space), suite_(suite) {}

  std::vector<KernelConfig> Pick() && {
    const Candidates choices = Choices();
    for (const auto& [name, family] : choices.families()) {
      for (const Candidate& choice : family) AddChoice(choice);
    }
    const Candidates listed = Listed();
    for (const auto& [name, family] : listed.families()) {
      if (IsWanted(name)) AddFamily(name, family);
    }
    return std::move(configs_);
  }

 private:
  bool IsWanted(const std::string& family) const {
    return std::ranges::any_of(
        space_.families, [&](const std::string& start) { return absl::StartsWith(family, start); });
  }

  Variant OnStandIn(Variant variant) const {
    const size_t product = variant.family.rfind('.') + 1;
    variant.family.replace(product, std::string::npos, kStandIn);
    if (suite_.full()) return variant;
    // A CPU's compiler takes up to a minute to build a full-sized tile.
    constexpr std::pair<const char*, int> kLimits[] = {
        {"m", 32}, {"n", 32}, {"k", 32}, {"warps_m", 2}, {"warps_n", 2}};
    for (const auto& [key, most] : kLimits) {
      const auto found = variant.parameters.find(key);
      if (found != variant.parameters.end()) found->second = std::min(found->second, most);
    }
    return variant;
  }

  // A variant for matrix units runs as it is if the device has them, and on the stand-in if not.
  Variant Runnable(const Variant& variant) const {
    const DeviceInfo& device = suite_.device();
    const std::string family = ProductFamily(variant.family);
    const bool lacking = (family == kMma && device.nvidia_compute_capability < 80) ||
                         (family == kWgmma && !device.hopper_instructions);
    return lacking ? OnStandIn(variant) : variant;
  }

  Candidates Choices() {
    Candidates choices;
    const DeviceInfo& own = suite_.device();
    for (size_t p = 0; p < space_.problems.size(); ++p) {
      std::vector<DeviceInfo> devices = {own};
      if (p < space_.problems_for_all_targets || suite_.full()) {
        for (const Target target : AllTargets()) devices.push_back(WithTarget(own, target));
      }
      if ((p == 0 && space_.problems_for_all_targets > 0) || suite_.full()) {
        for (const bool hopper : {false, true}) devices.push_back(WithMatrixUnits(own, hopper));
      }
      for (const std::string& type : space_.types) {
        for (const DeviceInfo& device : devices) {
          const std::string line = absl::StrCat(space_.problems[p], " ", type);
          choices.Add(Runnable(suite_.ChoiceFor(line, device)), type);
        }
      }
    }
    return choices;
  }

  Candidates Listed() {
    Candidates listed;
    for (const std::string& problem : space_.problems) {
      for (const std::string& type : space_.types) {
        const std::string line = absl::StrCat(problem, " ", type);
        for (const Variant& variant : suite_.VariantsFor(line, suite_.device())) {
          listed.Add(variant, type);
        }
        for (const bool hopper : {false, true}) {
          for (const Variant& variant :
               suite_.VariantsFor(line, WithMatrixUnits(suite_.device(), hopper))) {
            if (!UsesMatrixUnits(variant.family)) continue;
            listed.Add(Runnable(variant), type);
            if (!hopper) listed.Add(OnStandIn(variant), type);
          }
        }
      }
    }
    return listed;
  }

  // The full tier runs a chosen tensor core variant in each of its types on aligned rows, which is
  // its fastest path.
  void AddChoice(const Candidate& choice) {
    if (suite_.full() && UsesMatrixUnits(choice.variant.family)) {
      for (const std::string& type : choice.types) configs_.push_back({choice.variant, type});
    }
    Add(choice);
  }

  void AddFamily(const std::string& name, const std::vector<Candidate>& family) {
    const int count =
        (suite_.full() ? space_.full_configs : space_.default_configs) *
        (suite_.full() && (UsesMatrixUnits(name) || ProductFamily(name) == kStandIn) ? 2 : 1);
    std::map<std::string, int>& uses = value_uses_[name];
    const auto novelty = [&](const Candidate& candidate) {
      // Any value that has not come up outweighs all that have.
      double sum = 0;
      for (const std::string& value : candidate.values) {
        sum += uses[value] == 0 ? 100 : 1.0 / (uses[value] * uses[value]);
      }
      return picked_.contains(&candidate) ? 0 : sum;
    };
    for (int i = 0; i < count; ++i) {
      const Candidate& best = *std::ranges::max_element(family, {}, novelty);
      picked_.insert(&best);
      KernelConfig& config = Add(best);
      if (config.alignment == AlignmentClass::kRagged ||
          (suite_.full() && config.alignment == AlignmentClass::kUnaligned)) {
        config.ones = ones_++;
      }
    }
  }

  KernelConfig& Add(const Candidate& candidate) {
    const std::string& family = candidate.variant.family;
    for (const std::string& value : candidate.values) ++value_uses_[family][value];
    KernelConfig& config = configs_.emplace_back(KernelConfig{
        .variant = candidate.variant,
        .alignment = kAlignmentClasses[config_counts_[family]++ % std::size(kAlignmentClasses)]});
    config.type = types_.Next(config, candidate.types);
    return config;
  }

  const ConfigSpace& space_;
  SuiteBuilder& suite_;
  std::vector<KernelConfig> configs_;
  OptionBalancer types_;
  std::map<std::string, std::map<std::string, int>> value_uses_;  // By family.
  std::map<std::string, size_t> config_counts_;                   // By family.
  std::set<const Candidate*> picked_;
  int ones_ = 0;
};

}  // namespace

SizeRules KernelConfig::rules() const {
  const int element_bytes = absl::StartsWith(type, "dtype=f32") ? 4
                            : absl::StrContains(type, "f16")    ? 2
                                                                : 1;
  return SizeRules::Of(VariantTile::Of(variant), alignment, element_bytes);
}

const std::string& OptionBalancer::Next(const KernelConfig& config,
                                        std::span<const std::string> options) {
  const std::string& family = config.variant.family;
  const std::string with_alignment = absl::StrCat(family, " ", static_cast<int>(config.alignment));
  const std::array<std::string, 4> scopes = {absl::StrCat(with_alignment, " ", config.type),
                                             with_alignment, family, ""};
  const std::string& next = *std::ranges::min_element(options, {}, [&](const std::string& option) {
    std::array<int, 4> uses = {};
    for (size_t i = 0; i < scopes.size(); ++i) uses[i] = uses_[{scopes[i], option}];
    return uses;
  });
  for (const std::string& scope : scopes) ++uses_[{scope, next}];
  return next;
}

std::vector<KernelConfig> ConfigsOf(const ConfigSpace& space, SuiteBuilder& suite) {
  return ConfigPicker(space, suite).Pick();
}

std::vector<GemmSize> SizesOf(const KernelConfig& config, const SizeRules& rules,
                              const SuiteBuilder& suite) {
  std::vector<GemmSize> sizes = SizesOf(rules);
  if (config.ones >= 0) sizes.push_back(SizeWithOnes(rules, config.ones));
  if (ProductFamily(config.variant.family) == kWgmma) {
    sizes.push_back(SizeForManyTiles(rules, suite.device().compute_units));
  }
  return sizes;
}

}  // namespace tessera::conformance
