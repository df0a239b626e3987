#include "conformance/generate/variants/variant_search.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "conformance/check/capability.h"
#include "conformance/generate/case_traits.h"
#include "conformance/generate/edit/options.h"
#include "conformance/generate/edit/resizer.h"
#include "conformance/inputs/random.h"
#include "core/math.h"

namespace tessera::conformance {
namespace {

// How many problems are derived from an operator's starts, and from each that brought a new choice.
constexpr int64_t kShallowProbes = 250;
constexpr int64_t kDeepProbes = 2000;
constexpr int64_t kChildren = 160;

// The device as each target, with each generation of NVIDIA's instructions. These bring the dot
// products of the other targets too.
std::vector<DeviceInfo> DescriptionsOf(const DeviceInfo& device) {
  std::vector<DeviceInfo> descriptions = {device};
  for (const int capability : {0, 80, 90}) {
    if (capability == 90 && !device.hopper_instructions) continue;
    for (const Target target : AllTargets()) {
      DeviceInfo& description = descriptions.emplace_back(device);
      description.target = target;
      description.nvidia_compute_capability = capability;
      description.hopper_instructions = capability == 90;
      description.preferred_float_width = capability == 0 ? 8 : 16;
    }
  }
  return descriptions;
}

int64_t RandomExtent(int64_t extent, Random& random) {
  const int64_t kind = random.Between(0, 9);
  if (kind < 3) return random.Between(1, 16);
  const int64_t value = kind < 6 ? random.Between(CeilDiv(extent, 2), 2 * extent)
                                 : LogUniform(kind < 9 ? 1 << 13 : 1 << 20, random);
  return random.Between(0, 2) == 0 ? RoundUp(value, kSpecialisedDivisor) : value;
}

class VariantSearch {
 public:
  VariantSearch(const DeviceInfo& device, SearchDepth depth)
      : device_(device),
        descriptions_(DescriptionsOf(device)),
        deep_(depth == SearchDepth::kDeep) {}

  // One operator after another, so that a variant is found on the plainest that has it.
  std::vector<FoundVariant> Run(std::span<const Problem> starts) && {
    while (!starts.empty()) {
      const auto others = std::ranges::find_if(
          starts, [&](const Problem& start) { return start.op().name() != starts[0].op().name(); });
      Explore({starts.begin(), others});
      starts = {others, starts.end()};
    }
    return std::move(found_variants_);
  }

 private:
  struct Probe {
    std::shared_ptr<const Problem> problem;  // In the start's shapes.
    std::shared_ptr<const Resizer> resizer;
    Dims extents;
    size_t description = 0;
  };

  void Explore(std::span<const Problem> starts) {
    implementation_ = FindImplementation(starts[0].op()).value();
    options_ = OptionsOf(starts[0].op(), device_);
    std::vector<Probe> probes;
    for (const Problem& start : starts) {
      const auto resizer = std::make_shared<const Resizer>(start);
      probes.push_back({std::make_shared<const Problem>(start), resizer, resizer->extents()});
      if (!Ask(probes.back(), start))
        found_variants_.push_back({start, Choose(probes.back(), start)});
    }
    for (size_t i = 0; i < probes.size(); ++i) {
      const bool start = i < starts.size();
      const size_t children = !deep_  ? (start ? CeilDiv(kShallowProbes, std::ssize(starts)) : 0)
                              : start ? CeilDiv(kDeepProbes, std::ssize(starts))
                                      : kChildren;
      for (size_t child = 0; child < children; ++child) {
        Probe probe = Changed(probes[i], /*everything=*/start || child % 16 == 0);
        const std::optional<Problem> problem =
            probe.resizer->Resized(*probe.problem, probe.extents);
        if (!problem || IsEmpty(*problem)) continue;
        // Making a problem costs more than asking about it, so each fresh one is put to every
        // target.
        for (size_t turns = deep_ && start ? descriptions_.size() : 1; turns > 0; --turns) {
          if (Ask(probe, *problem)) probes.push_back(probe);
          probe.description = (probe.description + 1) % descriptions_.size();
        }
      }
    }
  }

  Probe Changed(Probe probe, bool everything) {
    const auto resize = [&](int64_t& extent) { extent = RandomExtent(extent, random_); };
    const auto retarget = [&] {
      probe.description = random_.Between(0, std::ssize(descriptions_) - 1);
    };
    if (everything) {
      std::ranges::for_each(probe.extents, resize);
      // Heuristics narrow their tiles to tiny problems, where independent draws seldom land.
      if (deep_ && random_.Between(0, 3) == 0) {
        for (int64_t& extent : probe.extents) extent = LogUniform(4, random_);
      }
      retarget();
      if (random_.Between(0, 1) == 0) return probe;
    }
    do {
      const int64_t kind = random_.Between(0, 9);
      if (kind < 7 && !everything && !probe.extents.empty()) {
        resize(probe.extents[random_.Between(0, std::ssize(probe.extents) - 1)]);
      } else if (kind == 7) {
        retarget();
      } else if (std::optional<Problem> varied =
                     WithRandomChange(*probe.problem, options_, random_)) {
        probe.problem = std::make_shared<const Problem>(*std::move(varied));
      }
    } while (random_.Between(0, 2) == 0);
    return probe;
  }

  Variant Choose(const Probe& probe, const Problem& problem) const {
    return implementation_.choose(problem, descriptions_[probe.description]).variant;
  }

  // Asks the heuristic about the problem, records what is new, and returns whether its choice was.
  bool Ask(const Probe& probe, const Problem& problem) {
    constexpr size_t kChoicesToAListing = 24;
    const std::string& op = problem.op().name();
    const Variant choice = Choose(probe, problem);
    const bool new_family = chosen_families_.emplace(op, choice.family).second;
    const auto [known, added] =
        choices_.try_emplace(FormatVariant(WithoutGemmPart(choice)), found_variants_.size());
    if (!new_family && !added) {
      // Extents of 1 cannot be resized, so the fewer the better.
      if (known->second < found_variants_.size()) {
        FoundVariant& found = found_variants_[known->second];
        if (found.variant.family == choice.family && found.problem.op().name() == op &&
            CountOnes(problem) < CountOnes(found.problem))
          found.problem = problem;
      }
      return false;
    }
    if (!Record(problem, choice, /*chosen=*/true) && added) known->second = SIZE_MAX;
    if (new_family || (deep_ && choices_.size() % kChoicesToAListing == 0)) {
      for (const Variant& variant :
           implementation_.variants(problem, descriptions_[probe.description]))
        Record(problem, variant, /*chosen=*/false);
    }
    return true;
  }

  // Returns whether the variant itself was recorded.
  bool Record(const Problem& problem, const Variant& variant, bool chosen) {
    const bool mma = variant.family == "mma" || absl::EndsWith(variant.family, ".mma");
    const bool recorded =
        (!mma || device_.nvidia_compute_capability >= 80) && Add(problem, variant, chosen);
    // The portable emulation takes the same parameters as mma, and is never listed.
    if (variant.family == "mma")
      Add(problem, {"matrix_portable", variant.parameters}, /*chosen=*/false);
    return recorded;
  }

  bool Add(const Problem& problem, const Variant& variant, bool chosen) {
    std::vector<std::string> goals = GoalsIn(variant);
    if (!chosen) goals.pop_back();
    // A family is a goal of each operator. The other goals are shared by all operators of the
    // group.
    const std::string family = goals.front();
    std::erase_if(goals, [&](const std::string& goal) {
      return !goals_.insert(goal == family ? problem.op().name() + goal : goal).second;
    });
    bool new_pair = false;
    const Variant own = WithoutLaunchHints(WithoutGemmPart(variant));
    for (const auto& [a, x] : own.parameters) {
      for (const auto& [b, y] : own.parameters)
        new_pair |= a < b && pairs_.insert(absl::StrCat(own.family, a, x, b, y)).second;
    }
    if (goals.empty() && !new_pair) return false;
    found_variants_.push_back({problem, variant, std::move(goals)});
    return true;
  }

  const DeviceInfo& device_;
  std::vector<DeviceInfo> descriptions_;
  bool deep_;
  Random random_{1};
  Implementation implementation_;  // Of the operator being explored, as are the options.
  std::vector<std::string> options_;
  std::set<std::pair<std::string, std::string>> chosen_families_;  // With their operators.
  std::unordered_map<std::string, size_t> choices_;                // Indices into the results.
  std::unordered_set<std::string> goals_;
  std::unordered_set<std::string> pairs_;
  std::vector<FoundVariant> found_variants_;
};

}  // namespace

std::vector<FoundVariant> SearchVariants(std::span<const Problem> starts, const DeviceInfo& device,
                                         SearchDepth depth) {
  // A variant that is found on a case that the device skips would never run.
  std::vector<Problem> runnable(starts.begin(), starts.end());
  std::erase_if(runnable,
                [&](const Problem& start) { return MissingForTensors(start, device).has_value(); });
  return VariantSearch(device, depth).Run(runnable);
}

Variant WithoutGemmPart(Variant variant) {
  if (const size_t dot = variant.family.find('.'); dot != std::string::npos) {
    variant.family.erase(dot);
    std::erase_if(variant.parameters, [](const auto& entry) {
      return entry.first != "repack" && !absl::StartsWith(entry.first, "tile_");
    });
  }
  if (const auto split = variant.parameters.find("split"); split != variant.parameters.end())
    split->second = std::min(split->second, 2);
  return variant;
}

bool IsLaunchHint(const std::string& parameter) {
  return parameter == "local_m" || parameter == "local_n";
}

Variant WithoutLaunchHints(Variant variant) {
  std::erase_if(variant.parameters, [](const auto& entry) { return IsLaunchHint(entry.first); });
  return variant;
}

std::vector<std::string> GoalsIn(const Variant& variant) {
  const Variant own = WithoutGemmPart(variant);
  std::vector<std::string> goals = {"family " + variant.family};
  for (const auto& [key, value] : own.parameters)
    goals.push_back(absl::StrCat(own.family, " ", key, "=", value));
  goals.push_back("choice " + FormatVariant(own));
  return goals;
}

}  // namespace tessera::conformance
