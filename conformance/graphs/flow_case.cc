#include "conformance/graphs/flow_case.h"

#include <map>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace tessera::conformance {
namespace {

class Unroller {
 public:
  using Names = std::map<std::string, std::string>;  // From a graph's names to the flat ones.

  explicit Unroller(GraphCase& flat) : flat_(flat) {}

  // Returns the flat names of its outputs.
  std::vector<std::string> Inline(const graph::onnx::Model& body, Names names) {
    for (const auto& [name, data] : body.initializers) names[name] = Constant(data);
    for (const graph::onnx::Node& node : body.nodes) {
      std::vector<std::string> inputs;
      for (const std::string& input : node.inputs)
        inputs.push_back(names.contains(input) ? names.at(input) : input);
      const std::vector<std::string> results = Expand(node, std::move(inputs), names);
      for (size_t i = 0; i < results.size(); ++i) names[node.outputs[i]] = results[i];
    }
    std::vector<std::string> outputs;
    for (const graph::Port& port : body.outputs) outputs.push_back(names.at(port.name));
    return outputs;
  }

 private:
  static const graph::onnx::Model& BodyOf(const graph::onnx::Node& node, const char* attribute) {
    return *std::get<graph::onnx::Subgraph>(node.attributes.at(attribute));
  }

  std::string NewName() { return absl::StrCat("flat", count_++); }

  std::string Constant(SharedTensor data) {
    return flat_.model.initializers.emplace(NewName(), std::move(data)).first->first;
  }

  std::string Constant(DataType type, const Dims& shape, const std::vector<double>& values) {
    return Constant(std::make_shared<HostTensor>(type, shape, values));
  }

  std::vector<std::string> Expand(const graph::onnx::Node& node, std::vector<std::string> inputs,
                                  const Names& names) {
    if (node.name.empty()) {
      graph::onnx::Node copy = node;
      copy.inputs = std::move(inputs);
      for (std::string& output : copy.outputs) output = NewName();
      return flat_.model.nodes.emplace_back(std::move(copy)).outputs;
    }
    const HostTensor& control = flat_.inputs.at(node.name);
    if (node.type == "If")
      return Inline(BodyOf(node, control.Get(0) != 0 ? "then_branch" : "else_branch"), names);
    if (node.type == "Loop")
      return {Repeat(BodyOf(node, "body"), control.Get(0), inputs[2], names)};
    std::vector<double> places;
    for (int64_t i = 0; i < control.elements(); ++i) {
      if (control.Get(i) != 0) places.push_back(static_cast<double>(i));
    }
    return {Constant(DataType::kS64, {1, std::ssize(places)}, places)};
  }

  std::string Repeat(const graph::onnx::Model& body, double trips, std::string state, Names names) {
    for (int trip = 0; trip < trips; ++trip) {
      names[body.inputs[0].name] = Constant(DataType::kS64, {}, {static_cast<double>(trip)});
      names[body.inputs[1].name] = Constant(DataType::kBool, {}, {1});
      names[body.inputs[2].name] = state;
      state = Inline(body, names)[1];
    }
    return state;
  }

  GraphCase& flat_;
  int count_ = 0;
};

}  // namespace

GraphCase FlowCase::Unrolled(const HostTensors& inputs) const {
  GraphCase flat = {.model = {.opset = model.opset, .outputs = model.outputs}, .f16 = f16};
  for (const auto& [name, data] : inputs) flat.AddInput(name, data);
  const std::vector<std::string> results = Unroller(flat).Inline(model, {});
  for (size_t i = 0; i < results.size(); ++i) {
    flat.model.nodes.push_back(
        {.type = "Identity", .inputs = {results[i]}, .outputs = {model.outputs[i].name}});
  }
  flat.Prune();
  return flat;
}

absl::Status FlowCase::Save(const std::string& folder) const {
  for (size_t i = 0; i < runs.size(); ++i) {
    TESSERA_ASSIGN_OR_RETURN(const HostTensors expected, Unrolled(runs[i]).Expected());
    TESSERA_RETURN_IF_ERROR(SaveDataSet(folder, i, model, runs[i], expected));
  }
  return graph::onnx::WriteModel(folder + "/model.onnx", model);
}

}  // namespace tessera::conformance
