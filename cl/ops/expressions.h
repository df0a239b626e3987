// Elementwise functions as expressions over tiles, for kernels of their own and for epilogues.

#ifndef TESSERA_CL_OPS_EXPRESSIONS_H_
#define TESSERA_CL_OPS_EXPRESSIONS_H_

#include <string>

#include "cl/writer/kernel_writer.h"
#include "core/ops/activation.h"

namespace tessera {

// Of f32 values. `prefix` starts the names of the scalar arguments.
writer::Tile Activate(writer::KernelWriter& w, const Activation& activation, const writer::Tile& x,
                      const std::string& prefix = "activation_");

// The three rules of core/ops/requantization.h, from s32 sums to s32 values that are not yet offset
// by a zero point or clamped. A value beyond s32 saturates.
writer::Tile ScaleByFloat(const writer::Tile& sum, const writer::Tile& factor);
writer::Tile ScaleByFixedPoint(writer::KernelWriter& w, const writer::Tile& sum,
                               const writer::Tile& multiplier, const writer::Tile& shift);
writer::Tile ScaleByInteger(const writer::Tile& sum, const writer::Tile& offset,
                            const writer::Tile& multiplier, const writer::Tile& shift);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_EXPRESSIONS_H_
