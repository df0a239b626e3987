// The cases that sweep each operator. They depend only on the device's description and the tier.

#ifndef TESSERA_CONFORMANCE_SUITES_SUITES_H_
#define TESSERA_CONFORMANCE_SUITES_SUITES_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cl/abi/device_info.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

enum class Tier {
  kDefault,  // Every family of variants, and the choices of every target's heuristic.
  kFull,     // Also every value of every parameter, in many more combinations.
};

// InvalidArgument if there is no such operator, and Unimplemented if this build leaves it out.
absl::StatusOr<std::vector<Case>> SuiteOf(absl::string_view op, const DeviceInfo& device,
                                          Tier tier = Tier::kDefault);

// The suites of all registered operators.
absl::StatusOr<std::vector<Case>> AllSuites(const DeviceInfo& device, Tier tier = Tier::kDefault);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SUITES_SUITES_H_
