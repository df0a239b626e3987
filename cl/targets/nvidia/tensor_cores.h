// Describes NVIDIA's two tensor core instructions, mma.sync and wgmma.

#ifndef TESSERA_CL_TARGETS_NVIDIA_TENSOR_CORES_H_
#define TESSERA_CL_TARGETS_NVIDIA_TENSOR_CORES_H_

#include "cl/abi/device_info.h"
#include "cl/targets/tensor_cores.h"

namespace tessera {

// From Ampere on, a warp issues mma.sync on fragments in its registers.
TensorCores MmaSyncTensorCores();
bool HasMmaSync(const DeviceInfo& device);

// On Hopper, a warpgroup issues wgmma on tiles in local memory, which TMA fills.
TensorCores WgmmaTensorCores();

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_NVIDIA_TENSOR_CORES_H_
