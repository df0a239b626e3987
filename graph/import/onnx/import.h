// Turns an ONNX model into a Graph, for one set of input shapes.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_IMPORT_H_
#define TESSERA_GRAPH_IMPORT_ONNX_IMPORT_H_

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "graph/import/onnx/model.h"
#include "graph/ir/evaluate.h"
#include "graph/ir/graph.h"

namespace tessera::graph::onnx {

// Unimplemented, listing every operator that has no translation, and every setting that is refused
// whatever the inputs are. It needs only the model's nodes.
absl::Status CheckSupported(const Model& model);

// The inputs whose values, and not only shapes, decide the graph: axes, pads, sizes, scales and so
// on. Optional inputs count too.
std::set<std::string> DecidingInputs(const Model& model);

// The inputs of which nodes read at most the type, so that their shapes mean nothing.
std::set<std::string> TypeOnlyInputs(const Model& model);

// `inputs` has every input of the model, and any optional ones whose initializers they replace.
// `deciding` has the data of the DecidingInputs among them, which become constants. The host
// computes the values that decide the graph, and `evaluator` those that HostEvaluator leaves.
absl::StatusOr<Graph> Import(const Model& model, const TensorInfos& inputs,
                             const HostTensors& deciding, const Evaluator& evaluator);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_IMPORT_H_
