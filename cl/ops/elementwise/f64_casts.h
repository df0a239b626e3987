// Casts to and from f64 in integer arithmetic, which needs no cl_khr_fp64. An f64 is held as the
// u64 of its bits.

#ifndef TESSERA_CL_OPS_ELEMENTWISE_F64_CASTS_H_
#define TESSERA_CL_OPS_ELEMENTWISE_F64_CASTS_H_

#include "cl/writer/kernel_writer.h"

namespace tessera {

// `x` is an f32, a bool, or an integer that s64 holds.
writer::Tile CastToF64(writer::KernelWriter& w, const writer::Tile& x);
// To the ValueType of `type`.
writer::Tile CastFromF64(writer::KernelWriter& w, const writer::Tile& bits, DataType type);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_ELEMENTWISE_F64_CASTS_H_
