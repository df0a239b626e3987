// The parts of AddLayerTranslators.

#ifndef TESSERA_GRAPH_ONNX_LAYERS_H_
#define TESSERA_GRAPH_ONNX_LAYERS_H_

#include "graph/onnx/translation.h"

namespace tessera::graph::onnx {

void AddConvolutionTranslators(Translators& all);
void AddEinsumTranslator(Translators& all);
void AddNormalizationTranslators(Translators& all);
void AddPoolingTranslators(Translators& all);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_ONNX_LAYERS_H_
