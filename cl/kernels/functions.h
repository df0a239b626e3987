// Generates the kernel code for the functions of core/ops/elementwise.h and core/ops/conversion.h.

#ifndef TESSERA_CL_KERNELS_FUNCTIONS_H_
#define TESSERA_CL_KERNELS_FUNCTIONS_H_

#include <string>

#include "cl/writer/kernel_writer.h"
#include "core/ops/elementwise.h"

namespace tessera {

// The operands are f32, or all of one integer type, or bools; but an f32 may have an integer power.
// `prefix` starts the names of the scalar arguments.
writer::Tile Apply(writer::KernelWriter& w, const Unary& op, const writer::Tile& x,
                   const std::string& prefix = "");
writer::Tile Apply(writer::KernelWriter& w, const Binary& op, const writer::Tile& a,
                   const writer::Tile& b);
writer::Tile Apply(Relation::Function relation, const writer::Tile& a, const writer::Tile& b);
writer::Tile Apply(const Classify& op, const writer::Tile& x);

// Sort keys: integers that compare as the values of `x` do. They are s64 for s64, and otherwise
// s32. `reversed` is an s32 of 0 or -1, and -1 turns the order round. NaN comes last, before any
// reversal.
writer::Tile OrderKeys(writer::KernelWriter& w, const writer::Tile& x,
                       const writer::Tile& reversed);

// To the ValueType of `type`.
writer::Tile CastNumbers(const writer::Tile& x, DataType type, bool saturate);

// Dequantization and quantization. The scales are f32 and the zero points s32. `reciprocal` is 1 /
// scale, correctly rounded.
writer::Tile ToReal(const writer::Tile& q, const writer::Tile& scale,
                    const writer::Tile& zero_point);
writer::Tile FromReal(writer::KernelWriter& w, const writer::Tile& x, DataType type,
                      const writer::Tile& scale, const writer::Tile& reciprocal,
                      const writer::Tile& zero_point);
// FromReal of a value that is already divided by the scale, and is not NaN.
writer::Tile FromSteps(writer::KernelWriter& w, const writer::Tile& steps, DataType type,
                       const writer::Tile& zero_point);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_FUNCTIONS_H_
