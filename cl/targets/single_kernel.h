// A kernel of your own as an Implementation, which a Plan can run and the harness can check.

#ifndef TESSERA_CL_TARGETS_SINGLE_KERNEL_H_
#define TESSERA_CL_TARGETS_SINGLE_KERNEL_H_

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "cl/abi/recipe.h"
#include "cl/writer/launch_writer.h"
#include "core/ops/problem.h"

namespace tessera::writer {

// Ends with w.FinishLaunch, or else says why the kernel does not serve the problem.
using WriteLaunch = std::function<absl::StatusOr<Launch>(LaunchWriter& w, const Problem& problem)>;

// `name` is that of the kernel and of the only variant. The writer has the device's lowering.
Implementation SingleKernel(const std::string& name, WriteLaunch write);

}  // namespace tessera::writer

#endif  // TESSERA_CL_TARGETS_SINGLE_KERNEL_H_
