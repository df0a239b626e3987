// ONNX Runtime's quantized "contrib" operators, such as QLinearAdd and QGemm in the domain
// com.microsoft. Its quantizer mixes them with standard ones.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_READER_CONTRIB_OPS_H_
#define TESSERA_GRAPH_IMPORT_ONNX_READER_CONTRIB_OPS_H_

#include "graph/import/onnx/reader/model.h"

namespace tessera::graph::onnx {

// Expands each into QDQ form: a standard operator between DequantizeLinear and QuantizeLinear,
// which RecognizeQuantizedLayers later fuses again. The domain's own QuantizeLinear and
// DequantizeLinear become the standard ones, and its products of integers that give floats become
// a MatMulInteger and a scaling. DynamicQuantizeLSTM becomes an LSTM. ops/fused.cc translates
// the domain's float operators.
void ExpandContribOps(Model& model);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_READER_CONTRIB_OPS_H_
