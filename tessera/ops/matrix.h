// GEMM, quantized GEMM, matmul and fully connected.

#ifndef TESSERA_TESSERA_OPS_MATRIX_H_
#define TESSERA_TESSERA_OPS_MATRIX_H_

// IWYU pragma: begin_exports
#include "cl/ops/matrix/matrix.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_OPS_MATRIX_H_
