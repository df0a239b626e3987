#ifndef TESSERA_CL_TARGETS_CPU_EXP2_H_
#define TESSERA_CL_TARGETS_CPU_EXP2_H_

#include "cl/writer/kernel_writer.h"

namespace tessera {

// Lowering::Exp2 in a dozen instructions, where a CPU's library takes several times as many.
writer::Tile Exp2ByPolynomial(writer::KernelWriter& w, const writer::Tile& x);

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_CPU_EXP2_H_
