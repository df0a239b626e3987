// What the matrix products and Einsum share.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_OPS_MATRIX_H_
#define TESSERA_GRAPH_IMPORT_ONNX_OPS_MATRIX_H_

#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {

// An input of floats, or of integers of 32 or 64 bits.
ValueId FactorInput(Translation& t, size_t index);
// NumPy's matmul of two such values.
ValueId MatrixProduct(Translation& t, ValueId a, ValueId b);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_OPS_MATRIX_H_
