// Chooses the lowering for a device. It goes by the instructions that the device has, never by
// DeviceInfo::target, which only selects heuristics.

#ifndef TESSERA_CL_TARGETS_LOWERINGS_H_
#define TESSERA_CL_TARGETS_LOWERINGS_H_

#include <memory>

#include "cl/abi/device_info.h"
#include "cl/writer/lowering.h"

namespace tessera {

// The best lowering that builds in one step, as any OpenCL C does.
std::unique_ptr<writer::Lowering> LoweringFor(const DeviceInfo& device);

// Whether LoweringFor(device) has an instruction for DotAccumulate on these types.
bool HasDotProduct(const DeviceInfo& device, DataType a, DataType b);

// Whether it has matrix units.
bool HasMma(const DeviceInfo& device);

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_LOWERINGS_H_
