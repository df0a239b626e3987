// For tests: models that are written in memory, and run by the interpreter on the references.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_TESTS_PROGRAMS_H_
#define TESSERA_GRAPH_IMPORT_ONNX_TESTS_PROGRAMS_H_

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "graph/flow/host_backend.h"
#include "graph/import/onnx/tests/node_examples.h"

namespace tessera::graph::onnx::programs {

using Names = std::vector<std::string>;

inline HostTensor Int(double value) { return Of(DataType::kS64, {}, {value}); }
inline HostTensor Flag(bool value) { return Of(DataType::kBool, {}, {value ? 1.0 : 0.0}); }

inline Node Op(const std::string& type, Names inputs, Names outputs, Attributes attributes = {}) {
  return {"", type, std::move(inputs), std::move(outputs), std::move(attributes)};
}
inline Node Const(const std::string& name, const HostTensor& value) {
  return Op("Constant", {}, {name}, {{"value", std::make_shared<const HostTensor>(value)}});
}

inline Subgraph Body(const Names& inputs, std::vector<Node> nodes, const Names& outputs,
                     int64_t opset = 18) {
  Model model = {.opset = opset, .nodes = std::move(nodes)};
  for (const std::string& name : inputs) model.inputs.push_back({.name = name, .has_dtype = false});
  for (const std::string& name : outputs)
    model.outputs.push_back({.name = name, .has_dtype = false});
  return std::make_shared<const Model>(std::move(model));
}
inline Node If(const std::string& condition, Subgraph then, Subgraph otherwise, Names outputs) {
  return Op("If", {condition}, std::move(outputs),
            {{"then_branch", std::move(then)}, {"else_branch", std::move(otherwise)}});
}

// Counts what a device's backend would pay for.
class CountingBackend : public HostBackend {
 public:
  CountingBackend() : HostBackend(reference::Run) {}

  absl::StatusOr<RunValues> Run(const Segment& segment, const RunValues& inputs) override {
    std::string key;
    for (const auto& [name, value] : inputs) {
      absl::StrAppend(&key, name, FormatDims(value.info().shape), " ");
      if (segment.static_inputs.contains(name)) absl::StrAppend(&key, Text(*value.host));
    }
    compiled.emplace(&segment, key);
    std::erase_if(results_, [](const auto& result) { return result.expired(); });
    most_alive = std::max(most_alive, results_.size());
    TESSERA_ASSIGN_OR_RETURN(RunValues outputs, HostBackend::Run(segment, inputs));
    for (auto& [name, value] : outputs) {
      value.host = std::make_shared<const HostTensor>(*value.host);
      results_.emplace_back(value.host);
    }
    return outputs;
  }
  absl::Status Wait() override {
    ++waits;
    return absl::OkStatus();
  }

  // "2x2: 1 2 3 4".
  static std::string Text(const HostTensor& tensor) {
    std::vector<double> values(tensor.elements());
    tensor.GetRun(0, 1, values);
    return absl::StrCat(FormatDims(tensor.shape()), ": ", absl::StrJoin(values, " "));
  }

  std::set<std::pair<const Segment*, std::string>> compiled;
  size_t most_alive = 0;  // Of the segments' results.
  int waits = 0;

 private:
  std::vector<std::weak_ptr<const HostTensor>> results_;
};

class Runner {
 public:
  // The inputs are declared with the types and shapes of these.
  Runner(const HostTensors& inputs, std::vector<Node> nodes, const Names& outputs,
         int64_t opset = 18)
      : inputs_(inputs), outputs_(outputs) {
    Model model = *Body({}, std::move(nodes), outputs, opset);
    for (const auto& [name, tensor] : inputs) {
      Port& port = model.inputs.emplace_back(name, tensor.dtype(), std::vector<Dimension>());
      for (const int64_t size : tensor.shape()) port.shape->push_back({size});
    }
    program = MakeProgram(std::make_shared<const Model>(std::move(model)));
  }

  // The outputs as text, or the error. `changed` replaces some of the inputs.
  std::string operator()(HostTensors changed = {}) {
    if (!program.ok()) return program.status().ToString();
    changed.insert(inputs_.begin(), inputs_.end());
    RunValues inputs;
    for (const auto& [name, tensor] : changed)
      inputs[name].host = std::make_shared<const HostTensor>(tensor);
    const absl::StatusOr<RunValues> results = Interpret(*program, inputs, backend, cancelled);
    if (!results.ok()) return results.status().ToString();
    return absl::StrJoin(outputs_, "; ", [&](std::string* text, const std::string& name) {
      *text += CountingBackend::Text(*results->at(name).host);
    });
  }

  bool IsOneSegment() const { return OnlySegment(program.value()) != nullptr; }

  absl::StatusOr<Program> program;
  CountingBackend backend;
  std::function<bool()> cancelled;

 private:
  HostTensors inputs_;
  Names outputs_;
};

}  // namespace tessera::graph::onnx::programs

#endif  // TESSERA_GRAPH_IMPORT_ONNX_TESTS_PROGRAMS_H_
