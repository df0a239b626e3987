// The only grounds for skipping a case: a named capability that the device lacks.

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

// What it lacks to run a variant. The implementation's word is not enough: it must refuse the
// variant on this device, and accept it on one that has the capability.
std::optional<std::string> MissingForVariant(const Problem& problem, const Variant& variant,
                                             const Implementation& implementation,
                                             const DeviceInfo& device);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_CAPABILITY_H_
