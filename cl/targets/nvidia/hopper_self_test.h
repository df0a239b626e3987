// Proves that wgmma and TMA work, which rests on behaviour that NVIDIA's driver does not document.

#ifndef TESSERA_CL_TARGETS_NVIDIA_HOPPER_SELF_TEST_H_
#define TESSERA_CL_TARGETS_NVIDIA_HOPPER_SELF_TEST_H_

#include <optional>

#include "cl/abi/device_info.h"
#include "cl/targets/self_test.h"

namespace tessera {

// The test for DeviceInfo::hopper_instructions, if the device may have them.
std::optional<SelfTest> HopperSelfTest(const DeviceInfo& device);

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_NVIDIA_HOPPER_SELF_TEST_H_
