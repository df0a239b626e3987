// Picks the kernels that the suite of a matrix product or a convolution compiles.
//
// Such an operator lists thousands of variants, and a program takes about a second to build. So a
// suite picks a few configs, each a variant with everything else that decides its program, and then
// runs many sizes on each config.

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
  int ones = -1;  // If not negative, the config also runs SizeWithOnes with this number.
};

// Spreads options, such as types or epilogues, evenly over configs. Next returns the option that
// the config's variant family has used least, counting first the uses at the same alignment.
class OptionBalancer {
 public:
  const std::string& Next(const KernelConfig& config, std::span<const std::string> options);

 private:
  std::map<std::pair<std::string, std::string>, int> uses_;  // By scope and option.
};

// What the configs are picked from.
struct ConfigSpace {
  // Lines without a type, on which variants are listed and chosen. The first is the most typical.
  std::vector<std::string> problems;
  std::vector<std::string> types;
  // On how many of the problems the default tier takes other targets' choices too.
  size_t problems_for_all_targets = 1;
  // The listed variants that are picked from have a family that starts with one of these.
  std::vector<std::string> families = {""};
  // How many configs each variant family gets in each tier, beyond the heuristics' choices. Tensor
  // core kernels have the most code paths, so the full tier gives them twice as many.
  int default_configs = 1;
  int full_configs = 1;
};

// The choices of every target's heuristic, and then from each family the variants whose parameter
// values have been picked least.
std::vector<KernelConfig> ConfigsOf(const ConfigSpace& space, SuiteBuilder& suite);

// The boundary sizes of `rules`, and any further sizes that the config calls for.
std::vector<GemmSize> SizesOf(const KernelConfig& config, const SizeRules& rules,
                              const SuiteBuilder& suite);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_BUILDER_KERNEL_CONFIGS_H_
