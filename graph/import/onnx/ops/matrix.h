// What the matrix products share with Einsum and the fused operators.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_OPS_MATRIX_H_
#define TESSERA_GRAPH_IMPORT_ONNX_OPS_MATRIX_H_

#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {

// An input of floats, or of integers of 32 or 64 bits.
ValueId FactorInput(Translation& t, size_t index);
// NumPy's matmul of two such values.
ValueId MatrixProduct(Translation& t, ValueId a, ValueId b);
// The result of a node that has the inputs and attributes of a Gemm.
ValueId GemmResult(Translation& t);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_OPS_MATRIX_H_
