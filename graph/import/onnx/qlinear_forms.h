// ONNX Runtime's quantizer mixes ONNX's QLinear operators with its own, of the domain
// com.microsoft.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_QLINEAR_FORMS_H_
#define TESSERA_GRAPH_IMPORT_ONNX_QLINEAR_FORMS_H_

#include "graph/import/onnx/model.h"

namespace tessera::graph::onnx {

// Replaces each of those with what it stands for: an ONNX operator between DequantizeLinear and
// QuantizeLinear, which compiling puts back on the integers. Its own QuantizeLinear and
// DequantizeLinear become ONNX's.
void ExpandQLinearForms(Model& model);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_QLINEAR_FORMS_H_
