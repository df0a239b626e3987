#include "conformance/graphs/graph_case.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>
#include <utility>
#include <vector>

#include "conformance/check/graph_reference.h"
#include "core/status.h"
#include "graph/import/onnx/import.h"
#include "reference/run.h"

namespace tessera::conformance {
namespace {

graph::Port PortOf(const std::string& name, const HostTensor& data) {
  graph::Port port = {name, data.dtype(), std::vector<graph::Dimension>()};
  for (const int64_t size : data.shape()) port.shape->push_back({size});
  return port;
}

}  // namespace

graph::Port AnyOutput(const std::string& name) { return {.name = name, .has_dtype = false}; }

absl::StatusOr<graph::Graph> GraphCase::Import() const {
  TensorInfos infos;
  for (const auto& [name, data] : inputs) infos[name] = data.info();
  return graph::onnx::Import(model, infos, {}, reference::Run);
}

absl::StatusOr<HostTensors> GraphCase::Expected() const {
  TESSERA_ASSIGN_OR_RETURN(const graph::Graph graph, Import());
  return ReferenceOutputs(graph, inputs);
}

void GraphCase::AddInput(const std::string& name, HostTensor data) {
  model.inputs.push_back(PortOf(name, data));
  inputs[name] = std::move(data);
}

void GraphCase::Prune() {
  std::set<std::string> needed;
  for (const graph::Port& port : model.outputs) needed.insert(port.name);
  const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
  for (auto i = std::ssize(model.nodes); i-- > 0;) {
    const graph::onnx::Node& node = model.nodes[i];
    if (std::ranges::any_of(node.outputs, is_needed)) {
      needed.insert(node.inputs.begin(), node.inputs.end());
    } else {
      model.nodes.erase(model.nodes.begin() + i);
    }
  }
  std::erase_if(model.inputs, [&](const graph::Port& port) { return !is_needed(port.name); });
  std::erase_if(inputs, [&](const auto& entry) { return !is_needed(entry.first); });
  std::erase_if(model.initializers, [&](const auto& entry) { return !is_needed(entry.first); });
}

absl::Status GraphCase::Save(const std::string& folder) const {
  TESSERA_ASSIGN_OR_RETURN(const HostTensors expected, Expected());
  graph::onnx::Model typed = model;
  for (graph::Port& port : typed.outputs) port = PortOf(port.name, expected.at(port.name));
  TESSERA_RETURN_IF_ERROR(SaveDataSet(folder, 0, typed, inputs, expected));
  return graph::onnx::WriteModel(folder + "/model.onnx", typed);
}

absl::Status SaveDataSet(const std::string& folder, size_t index, const graph::onnx::Model& model,
                         const HostTensors& inputs, const HostTensors& outputs) {
  const std::string data = absl::StrCat(folder, "/test_data_set_", index);
  if (std::error_code error; !std::filesystem::create_directories(data, error) && error)
    return InvalidArgument(data, ": ", error.message());
  const auto write = [&](const char* kind, const std::vector<graph::Port>& ports,
                         const HostTensors& tensors) {
    absl::Status status;
    for (size_t i = 0; i < ports.size(); ++i) {
      status.Update(graph::onnx::WriteTensor(absl::StrCat(data, "/", kind, "_", i, ".pb"),
                                             ports[i].name, tensors.at(ports[i].name)));
    }
    return status;
  };
  TESSERA_RETURN_IF_ERROR(write("input", model.inputs, inputs));
  return write("output", model.outputs, outputs);
}

}  // namespace tessera::conformance
