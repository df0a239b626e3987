// Spends a suite's compile time. An operator lists thousands of variants, and a program takes about
// a second to build, so a suite picks groups: a variant with all else that decides its program.
// It then runs many sizes on each.

#ifndef TESSERA_CONFORMANCE_GENERATE_BUILDER_KERNEL_CONFIGS_H_
#define TESSERA_CONFORMANCE_GENERATE_BUILDER_KERNEL_CONFIGS_H_

#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "conformance/generate/builder/boundary_sizes.h"
#include "conformance/generate/builder/suite_builder.h"
#include "core/ops/variant.h"

namespace tessera::conformance {

struct KernelConfig {
  SizeRules rules() const;

  Variant variant;
  std::string type;  // Words of a case line, starting with its dtype.
  AlignmentClass alignment = AlignmentClass::kWhole;
  int ones = -1;  // If not negative, the turn of a size with ones.
};

// Hands out options so that each family meets all of them as early as it can, at each fit.
class OptionBalancer {
 public:
  const std::string& Next(const KernelConfig& config, std::span<const std::string> options);

 private:
  std::map<std::pair<std::string, std::string>, int> uses_;  // By scope and option.
};

struct ConfigSpace {
  // Lines without a type, on which variants are listed and chosen. The first is the most typical.
  std::vector<std::string> problems;
  std::vector<std::string> types;
  // On how many of the problems the default tier takes other targets' choices too.
  size_t problems_for_all_targets = 1;
  // The listed variants that are picked from have a family that starts with one of these.
  std::vector<std::string> families = {""};
  // The groups of each family, beyond the choices. Matrix units have the most paths, and get twice
  // as many.
  int default_configs = 1;
  int full_configs = 1;
};

// The choices of every target's heuristic, then the variants of each family whose parameters'
// values have come up least.
std::vector<KernelConfig> ConfigsOf(const ConfigSpace& space, SuiteBuilder& suite);

// SizesOf the rules, and those further sizes that the group calls for.
std::vector<GemmSize> SizesOf(const KernelConfig& config, const SizeRules& rules,
                              const SuiteBuilder& suite);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_BUILDER_KERNEL_CONFIGS_H_
