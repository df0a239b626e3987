// Surveys the kernel variants that users can get, by a coverage-guided search over problems.
//
// The search starts from the operators' probes, not from their suites. It changes those problems at
// random, and asks every target's heuristic what it would choose. A problem that brings a new
// choice is changed further, as a fuzzer keeps an input that finds a new path. The variants that
// the operator lists are recorded too. No kernel is generated.

#ifndef TESSERA_CONFORMANCE_GENERATE_VARIANTS_H_
#define TESSERA_CONFORMANCE_GENERATE_VARIANTS_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "conformance/generate/batch.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

// A variant, and a problem on which it was chosen or listed.
struct FoundVariant {
  Problem problem;  // Of any size.
  Variant variant;
  std::vector<std::string> goals;  // Those of GoalsIn that it is the first to reach.
  bool typical = false;            // It is a heuristic's choice for a probe tagged @typical.
};

// Finds only variants that the device can run, and for a larger tier more. The quick tier gets only
// the typical ones. The same arguments give the same results.
absl::StatusOr<std::vector<FoundVariant>> SurveyVariants(std::span<const Operator> group,
                                                         const DeviceInfo& device, Tier tier);

// The cases that the survey starts from. Kernels of a user's have only their suite to offer.
absl::StatusOr<std::vector<Case>> ProbesOf(const Operator& op, const DeviceInfo& device,
                                           const std::string& tag = "");
bool HasBuiltInKernels(const Operator& op);

// What the operator lists for the problem, and what each target would choose.
std::vector<Variant> ListedOrChosen(const Problem& problem, DeviceInfo device);

// A variant's family, without that of its inner GEMM: "im2col" for "im2col.local".
std::string MethodOf(const Variant& variant);
// A convolution's variant without the parameters of its inner GEMM, which the matrix operators'
// suites cover. The number of split-K slices is a kernel argument, so any split becomes 2.
Variant WithoutGemmPart(Variant variant);
// Without the parameters that only shape a launch, and so are no part of the program.
Variant WithoutLaunchHints(Variant variant);
// 1 if the variant has no such parameter.
int64_t ParameterOf(const Variant& variant, const std::string& key);

// The coverage goals that a variant reaches: "family native", then one such as "native m0=4" for
// each parameter, and last "choice native:k0=4,m0=4,n0=4".
std::vector<std::string> GoalsIn(const Variant& variant);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_VARIANTS_H_
