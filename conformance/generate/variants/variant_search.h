// Finds the variants of some operators by asking their heuristics, as every target, and their
// listings. The problems are changed at random, and those that bring something new are changed
// further, until nothing new has come for long.

#ifndef TESSERA_CONFORMANCE_GENERATE_VARIANTS_VARIANT_SEARCH_H_
#define TESSERA_CONFORMANCE_GENERATE_VARIANTS_VARIANT_SEARCH_H_

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "cl/abi/device_info.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

struct FoundVariant {
  Problem problem;  // Of any size.
  Variant variant;
  std::vector<std::string> goals;  // Those of GoalsIn that no earlier finding has.
};

enum class SearchDepth {
  kShallow,  // Enough for the families and the range of their parameters.
  kDeep,
};

// Only variants that the device can run. Each of `starts` is among the findings. The same
// arguments give the same findings.
std::vector<FoundVariant> SearchVariants(std::span<const Problem> starts, const DeviceInfo& device,
                                         SearchDepth depth);

// A convolution's variant without that of its product, which the matrix operators sweep. The number
// of slices is an argument of the kernels, so any split becomes 2.
Variant WithoutGemmPart(Variant variant);

// Whether a parameter only shapes a launch, and so is no part of the program.
bool IsLaunchHint(const std::string& parameter);
Variant WithoutLaunchHints(Variant variant);

// "family native", "native m0=4" for each parameter, and last "choice native:k0=4,m0=4,n0=4".
std::vector<std::string> GoalsIn(const Variant& variant);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_VARIANTS_VARIANT_SEARCH_H_
