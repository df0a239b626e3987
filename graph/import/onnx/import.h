// The ONNX importer: turns a model into a Graph, specialised for one set of input shapes.
//
//   TESSERA_ASSIGN_OR_RETURN(const Model model, ReadModel("net.onnx", CheckSupported));
//   const TensorInfos inputs = {{"x", TensorInfo(DataType::kF32, {1, 3, 224, 224})}};
//   TESSERA_ASSIGN_OR_RETURN(const Graph graph,
//                            Import(model, inputs, {}, DeviceEvaluator(context)));
//
// reader/ parses the file, and a translator in ops/ turns each node into Tessera's operators.
// translation.h shows how to write one.
//
// A Graph has static shapes, but ONNX passes axes, pads and target shapes as tensors. Such a value
// is called static here: it must be known during the import, which evaluates the nodes that compute
// it. If it depends on the data of a model's input, that input is static too, and the graph is
// valid only for that data.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_IMPORT_H_
#define TESSERA_GRAPH_IMPORT_ONNX_IMPORT_H_

#include <memory>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "graph/flow/program.h"
#include "graph/import/onnx/reader/model.h"
#include "graph/ir/eval/evaluate.h"
#include "graph/ir/graph.h"

namespace tessera::graph::onnx {

// Unimplemented, listing every operator that has no translation, and every setting that is refused
// whatever the inputs are. It needs only the model's nodes.
absl::Status CheckSupported(const Model& model);

// Does all the work that no shape affects. The program keeps the model alive.
absl::StatusOr<Program> MakeProgram(std::shared_ptr<const Model> model);

// The model's static inputs, optional ones included.
std::set<std::string> StaticInputs(const Model& model);

// The inputs of which nodes read at most the type, so that their shapes mean nothing.
std::set<std::string> TypeOnlyInputs(const Model& model);

// `inputs` describes every input of the model, and any optional ones whose initializers are
// replaced. `static_data` holds the StaticInputs among them, which become constants. Static values
// are computed on the host where possible, and otherwise by `evaluator`.
absl::StatusOr<Graph> Import(const Model& model, const TensorInfos& inputs,
                             const HostTensors& static_data, const Evaluator& evaluator);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_IMPORT_H_
