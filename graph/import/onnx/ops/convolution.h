// What the float and the quantized convolutions share.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_OPS_CONVOLUTION_H_
#define TESSERA_GRAPH_IMPORT_ONNX_OPS_CONVOLUTION_H_

#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {

// The convolution that the node's attributes describe, of the slots src, weights and bias.
ValueId Convolved(Translation& t, const ValueIds& inputs, const TensorInfo& dst);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_OPS_CONVOLUTION_H_
