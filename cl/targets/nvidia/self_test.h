// Kernels that prove a feature which the driver does not advertise.

#ifndef TESSERA_CL_TARGETS_NVIDIA_SELF_TEST_H_
#define TESSERA_CL_TARGETS_NVIDIA_SELF_TEST_H_

#include <optional>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "cl/abi/recipe.h"
#include "cl/writer/lowering.h"
#include "core/host_tensor.h"

namespace tessera {

// A recipe of persistent temporaries alone. It passes if it builds, runs, and leaves `expected` in
// the temporary named "result".
struct SelfTest {
  Recipe recipe;
  HostTensor expected;
};

// One warp uses each kind of instruction that AmpereLowering has. Any lowering must pass it.
absl::StatusOr<SelfTest> WarpSelfTest(const writer::Lowering& lowering);

// The test for DeviceInfo::hopper_instructions, if the device may have them.
std::optional<SelfTest> HopperSelfTest(const DeviceInfo& device);

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_NVIDIA_SELF_TEST_H_
