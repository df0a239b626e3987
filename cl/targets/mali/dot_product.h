// Mali's 8-bit dot product instruction, which an extension of Arm's exposes.

#ifndef TESSERA_CL_TARGETS_MALI_DOT_PRODUCT_H_
#define TESSERA_CL_TARGETS_MALI_DOT_PRODUCT_H_

#include "cl/abi/device_info.h"
#include "cl/writer/kernel_writer.h"
#include "cl/writer/tile.h"

namespace tessera {

bool HasArmDot(const DeviceInfo& device);

// The dot product of the four values in each of two u32 scalars, which are all of one `type`.
writer::Tile ArmDot(writer::KernelWriter& w, const writer::Tile& a, const writer::Tile& b,
                    DataType type);

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_MALI_DOT_PRODUCT_H_
