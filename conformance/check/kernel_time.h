// Times a checked case's kernels for its report, briefly enough for a sweep of many cases.
//
//   TESSERA_ASSIGN_OR_RETURN(result.time, TimeKernels(binding));

#ifndef TESSERA_CONFORMANCE_CHECK_KERNEL_TIME_H_
#define TESSERA_CONFORMANCE_CHECK_KERNEL_TIME_H_

#include <optional>

#include "absl/status/statusor.h"
#include "cl/plan/binding.h"
#include "conformance/check/result.h"

namespace tessera::conformance {

// Runs the binding many times. Nothing if it has no kernel.
absl::StatusOr<std::optional<KernelTime>> TimeKernels(const Binding& binding);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_KERNEL_TIME_H_
