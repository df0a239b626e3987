// Finds the kernel variants that users can get, by a coverage-guided search over problems.
//
// The search changes problems at random, and asks every target's heuristic what it would choose. A
// problem that brings a new choice is changed further, as a fuzzer keeps an input that finds a new
// path. The variants that the operator lists are recorded too. No kernel is generated.

#ifndef TESSERA_CONFORMANCE_GENERATE_VARIANTS_VARIANT_SEARCH_H_
#define TESSERA_CONFORMANCE_GENERATE_VARIANTS_VARIANT_SEARCH_H_

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "cl/abi/device_info.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

// A variant, and a problem on which it was chosen or listed.
struct FoundVariant {
  Problem problem;  // Of any size.
  Variant variant;
  std::vector<std::string> goals;  // Those of GoalsIn that it is the first to reach.
};

enum class SearchDepth {
  kShallow,  // Enough for the families and the range of their parameters.
  kDeep,
};

// Finds only variants that the device can run. Each of `starts` is the problem of some result. The
// same arguments give the same results.
std::vector<FoundVariant> SearchVariants(std::span<const Problem> starts, const DeviceInfo& device,
                                         SearchDepth depth);

// A convolution's variant without the parameters of its inner GEMM, which the matrix operators'
// suites cover. The number of split-K slices is a kernel argument, so any split becomes 2.
Variant WithoutGemmPart(Variant variant);

// Whether a parameter only shapes a launch, and so is no part of the program.
bool IsLaunchHint(const std::string& parameter);
Variant WithoutLaunchHints(Variant variant);

// The coverage goals that a variant reaches: "family native", then one such as "native m0=4" for
// each parameter, and last "choice native:k0=4,m0=4,n0=4".
std::vector<std::string> GoalsIn(const Variant& variant);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_VARIANTS_VARIANT_SEARCH_H_
