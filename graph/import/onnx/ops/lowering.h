// For the operators that are rewritten as other nodes when a model loads.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_OPS_LOWERING_H_
#define TESSERA_GRAPH_IMPORT_ONNX_OPS_LOWERING_H_

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {

inline bool RequirePorts(Translation& t, const Model& body, size_t inputs, size_t least_outputs) {
  return Require(t, body.inputs.size() == inputs, "its subgraph has ", body.inputs.size(),
                 " inputs, but must have ", inputs) &&
         Require(t, body.outputs.size() >= least_outputs, "its subgraph has ", body.outputs.size(),
                 " outputs, but needs ", least_outputs);
}

// Writes the nodes that replace one node.
class NodeWriter {
 public:
  explicit NodeWriter(const Node& replaced) : replaced_(replaced) {}

  // A new name. The replaced node's outputs set it apart from those of other writers.
  std::string Name() {
    const std::vector<std::string>& outputs = replaced_.outputs;
    const auto named = std::ranges::find_if_not(outputs, &std::string::empty);
    return absl::StrCat(named == outputs.end() ? "" : *named, " (", replaced_.type, " ", ++names_,
                        ")");
  }

  void AddGiving(std::vector<Node>& nodes, const std::string& type, std::vector<std::string> inputs,
                 std::vector<std::string> outputs, Attributes attributes = {}) const {
    nodes.push_back({LabelOf(replaced_), type, std::move(inputs), std::move(outputs),
                     std::move(attributes), kOpset});
  }

  std::string Add(std::vector<Node>& nodes, const std::string& type,
                  std::vector<std::string> inputs, Attributes attributes = {}) {
    AddGiving(nodes, type, std::move(inputs), {Name()}, std::move(attributes));
    return nodes.back().outputs[0];
  }

  std::string Number(std::vector<Node>& nodes, int64_t value) {
    return Add(nodes, "Constant", {}, {{"value_int", value}});
  }

  // The replaced node's inputs, under names that its body cannot hide.
  std::vector<std::string> Inputs(std::vector<Node>& nodes) {
    std::vector<std::string> names;
    for (const std::string& input : replaced_.inputs)
      names.push_back(Add(nodes, "Identity", {input}));
    return names;
  }

  // A Loop's body that has only the iteration's number and a condition that it passes on.
  Model LoopBody() {
    Model body = {.inputs = {{Name()}, {Name()}}};
    body.outputs = {body.inputs[1]};
    return body;
  }

 private:
  static constexpr int64_t kOpset = 16;  // Of the nodes that it writes.

  const Node& replaced_;
  int names_ = 0;
};

// Appends the nodes of `from`, which may be a model that was built in memory.
inline void AppendBody(const Model& from, Model& to) {
  to.nodes.insert(to.nodes.end(), from.nodes.begin(), from.nodes.end());
  to.initializers = from.initializers;
}

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_OPS_LOWERING_H_
