// Decides whether a case may be skipped. The ground is a named capability, such as images or
// cl_khr_fp16, that the device lacks; or that a user's kernels do not take the case.

#ifndef TESSERA_CONFORMANCE_CHECK_CAPABILITY_H_
#define TESSERA_CONFORMANCE_CHECK_CAPABILITY_H_

#include <optional>
#include <string>

#include "cl/abi/device_info.h"
#include "cl/abi/recipe.h"
#include "core/ops/problem.h"
#include "core/ops/variant.h"

namespace tessera::conformance {

// What the device lacks to hold the problem's tensors, if anything.
std::optional<std::string> MissingForTensors(const Problem& problem, const DeviceInfo& device);

// What the device lacks to run a variant. A refusal alone could hide a bug, so the implementation
// must also accept the variant once the device's description is given that capability.
std::optional<std::string> MissingForVariant(const Problem& problem, const Variant& variant,
                                             const Implementation& implementation,
                                             const DeviceInfo& device);

// Whether these are a user's registered kernels, which need not serve every case, and say that they
// do not serve this one.
bool IsDeclined(const Problem& problem, const Variant& variant,
                const Implementation& implementation, const DeviceInfo& device);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_CAPABILITY_H_
