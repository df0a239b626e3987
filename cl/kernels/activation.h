// Generates the kernel code for the activation functions of core/ops/activation.h.

#ifndef TESSERA_CL_KERNELS_ACTIVATION_H_
#define TESSERA_CL_KERNELS_ACTIVATION_H_

#include <string>

#include "cl/writer/kernel_writer.h"
#include "core/ops/activation.h"

namespace tessera {

// Of f32 values. `prefix` starts the names of the scalar arguments.
writer::Tile Activate(writer::KernelWriter& w, const Activation& activation, const writer::Tile& x,
                      const std::string& prefix = "activation_");

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_ACTIVATION_H_
