// Chooses the lowering for a device. It goes by the instructions that the device has, never by
// DeviceInfo::target, which only selects heuristics.

#ifndef TESSERA_CL_TARGETS_LOWERINGS_H_
#define TESSERA_CL_TARGETS_LOWERINGS_H_

#include <memory>

#include "cl/abi/device_info.h"
#include "cl/writer/lowering.h"

namespace tessera {

// The best lowering for ordinary kernels. It leaves out instructions, such as wgmma, that need the
// program's binary to be edited; tensor_cores.h has those.
std::unique_ptr<writer::Lowering> LoweringFor(const DeviceInfo& device);

// Whether LoweringFor(device) has an instruction for DotAccumulate on these types.
bool HasDotProduct(const DeviceInfo& device, DataType a, DataType b);

// Whether it has tensor cores.
bool HasMma(const DeviceInfo& device);

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_LOWERINGS_H_
