// How the operators of core/ops/matrix.h run.

#ifndef TESSERA_CL_OPS_MATRIX_MATRIX_H_
#define TESSERA_CL_OPS_MATRIX_MATRIX_H_

#include "cl/abi/recipe.h"
#include "core/ops/matrix.h"

namespace tessera {

Implementation ImplementationOf(const Gemm& op);
Implementation ImplementationOf(const QuantizedGemm& op);
Implementation ImplementationOf(const IntegerGemm& op);
Implementation ImplementationOf(const MatMul& op);
Implementation ImplementationOf(const FullyConnected& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_MATRIX_MATRIX_H_
