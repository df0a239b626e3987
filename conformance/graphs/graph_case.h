// One case of the graph fuzzer: an ONNX model in memory, with its inputs.

#ifndef TESSERA_CONFORMANCE_GRAPHS_GRAPH_CASE_H_
#define TESSERA_CONFORMANCE_GRAPHS_GRAPH_CASE_H_

#include <string>

#include "absl/status/statusor.h"
#include "core/host_tensor.h"
#include "graph/import/onnx/reader/model.h"
#include "graph/ir/graph.h"

namespace tessera::conformance {

struct GraphCase {
  absl::StatusOr<graph::Graph> Import() const;
  // The outputs by the reference, in their declared types.
  absl::StatusOr<HostTensors> Expected() const;

  void AddInput(const std::string& name, HostTensor data);
  // Drops the nodes, initializers and inputs that no output needs.
  void Prune();
  // Writes the folder that `tessera check` reads: model.onnx and test_data_set_0.
  absl::Status Save(const std::string& folder) const;

  graph::onnx::Model model;
  HostTensors inputs;
  bool f16 = false;  // It is to be compiled with CompileOptions::f16.
};

// Writes FOLDER/test_data_set_INDEX, with the tensors in the order of the model's ports.
absl::Status SaveDataSet(const std::string& folder, size_t index, const graph::onnx::Model& model,
                         const HostTensors& inputs, const HostTensors& outputs);

// An output of any type and shape.
graph::Port AnyOutput(const std::string& name);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GRAPHS_GRAPH_CASE_H_
