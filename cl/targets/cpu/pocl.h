// pocl's library spells some built-in functions out an element at a time, and its optimiser does
// not put them together again: vstore16 of bytes takes 16 stores, and rint 20 instructions.

#ifndef TESSERA_CL_TARGETS_CPU_POCL_H_
#define TESSERA_CL_TARGETS_CPU_POCL_H_

#include "cl/abi/device_info.h"
#include "cl/writer/ir.h"

namespace tessera {

// The major version, or 0 if the device is not a CPU of pocl.
int PoclVersion(const DeviceInfo& device);

// Replaces those functions by plain expressions with the same results.
void AvoidSlowBuiltIns(ir::Function& function, int version);

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_CPU_POCL_H_
