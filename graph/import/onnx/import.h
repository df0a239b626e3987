// The ONNX importer: turns a model into a Program, whose segments each give a Graph for one set of
// input shapes.
//
//   TESSERA_ASSIGN_OR_RETURN(Model model, ReadModel("net.onnx", CheckSupported));
//   TESSERA_ASSIGN_OR_RETURN(const Program program,
//                            MakeProgram(std::make_shared<const Model>(std::move(model))));
//   const TensorInfos inputs = {{"x", TensorInfo(DataType::kF32, {1, 3, 224, 224})}};
//   TESSERA_ASSIGN_OR_RETURN(const Graph graph,
//                            program.whole.import(inputs, {}, DeviceEvaluator(context)));
//
// reader/ parses the file, dataflow.h cuts it into segments, and a translator in ops/ turns each
// node into Tessera's operators. translation.h shows how to write one.
//
// A Graph has static shapes, but ONNX passes axes, pads and target shapes as tensors. Such a value
// is called static here: it must be known during the import, which evaluates the nodes that compute
// it. If it depends on a small input of the model, that input is static too, and the graph is valid
// only for that data. If it depends on other data, it is the result of an earlier segment.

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

// The static inputs of the program's whole segment, optional ones included.
std::set<std::string> StaticInputs(const Model& model);

// The inputs of which nodes read at most the type, so that their shapes mean nothing.
std::set<std::string> TypeOnlyInputs(const Model& model);

// Imports the program's whole segment once. `inputs` describes every input of the model, and any
// optional ones whose initializers are replaced. `static_data` holds the StaticInputs among them.
absl::StatusOr<Graph> Import(const Model& model, const TensorInfos& inputs,
                             const HostTensors& static_data, const Evaluator& evaluator);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_IMPORT_H_
