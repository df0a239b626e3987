// Elementary functions of f32 in plain arithmetic, within the ULPs that OpenCL allows its own.
// Drivers' versions branch for each element, or take a vector's elements one at a time.

#ifndef TESSERA_CL_KERNELS_ELEMENTARY_H_
#define TESSERA_CL_KERNELS_ELEMENTARY_H_

#include "cl/writer/kernel_writer.h"

namespace tessera {

writer::Tile Sine(writer::KernelWriter& w, const writer::Tile& x);
writer::Tile Cosine(writer::KernelWriter& w, const writer::Tile& x);
writer::Tile Tangent(writer::KernelWriter& w, const writer::Tile& x);
writer::Tile ErrorFunction(writer::KernelWriter& w, const writer::Tile& argument);

// With the special cases of C's pow. A square is correctly rounded.
writer::Tile Power(writer::KernelWriter& w, const writer::Tile& base, const writer::Tile& exponent);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_ELEMENTARY_H_
