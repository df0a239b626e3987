// The device times of a model's steps and of their kernels.

#ifndef TESSERA_TOOLS_IO_PROFILE_H_
#define TESSERA_TOOLS_IO_PROFILE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/plan/timer.h"
#include "graph/compile/executable.h"

namespace tessera {

struct StepProfile {
  double kernel_us() const;

  std::string name;
  std::string case_line;
  std::vector<Timing::KernelTime> kernels;
};

// Repeats each step on its own, in order. Afterwards the executable's outputs mean nothing, since a
// step may work in place.
absl::StatusOr<std::vector<StepProfile>> Profile(const graph::Executable& executable);

void PrintProfile(const std::vector<StepProfile>& steps);

// In Chrome's trace event format, with the kernels laid end to end.
std::string FormatTrace(const std::vector<StepProfile>& steps);

}  // namespace tessera

#endif  // TESSERA_TOOLS_IO_PROFILE_H_
