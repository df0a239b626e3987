// Generates the kernel code for a fused chain of elementwise operators (core/ops/expression.h).

#ifndef TESSERA_CL_KERNELS_EXPRESSION_H_
#define TESSERA_CL_KERNELS_EXPRESSION_H_

#include <vector>

#include "cl/writer/kernel_writer.h"
#include "core/ops/problem.h"

namespace tessera {

// `inputs` are those of the problem, an Expression, in the order of their slots.
writer::Tile ApplySteps(const Problem& problem, writer::KernelWriter& w,
                        const std::vector<writer::Tile>& inputs);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_EXPRESSION_H_
