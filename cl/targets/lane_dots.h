// Integer dot products in each lane of a CPU's vector, such as x86's VNNI. A lane is a 32-bit word
// that packs `depth` values: two s16, or four bytes. Any device runs both forms, by emulation if it
// lacks the instruction.

#ifndef TESSERA_CL_TARGETS_LANE_DOTS_H_
#define TESSERA_CL_TARGETS_LANE_DOTS_H_

#include "cl/abi/device_info.h"
#include "cl/writer/kernel_writer.h"

namespace tessera {

// The greatest depth for which the device has an instruction, or 1 if it has none.
int LaneDotDepth(const DeviceInfo& device);

// sums += the dot products of `a` and `b`. All are u32 and broadcast to the variable `sums`, which
// has a multiple of 16 columns. At a depth of 4, the bytes of `a` are u8 and those of `b` are s8.
void AccumulateLaneDots(writer::KernelWriter& w, const DeviceInfo& device, int depth,
                        const writer::Tile& sums, const writer::Tile& a, const writer::Tile& b);

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_LANE_DOTS_H_
