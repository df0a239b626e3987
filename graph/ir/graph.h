// The graph IR: a dataflow graph in SSA form, whose nodes are Tessera's operators and whose values
// are tensors with static shapes. Importers build one, passes rewrite it, and an Executable runs
// it.
//
//   Graph graph;  // y = relu(x)
//   TESSERA_ASSIGN_OR_RETURN(const ValueId x,
//                            graph.AddInput("x", TensorInfo(DataType::kF32, {8, 64})));
//   TESSERA_ASSIGN_OR_RETURN(const ValueIds relu,
//                            graph.Add("relu", Unary{Unary::Function::kRelu}, {{"src", x}}));
//   TESSERA_RETURN_IF_ERROR(graph.AddOutput("y", relu.at("dst")));
//
// A graph only grows, and Add validates each node and infers its outputs. So a Graph is always
// valid, and its nodes are in topological order.
//
// A value has no memory layout yet, and counts as dense and row-major. Its real strides and address
// are chosen when the graph is compiled.

#ifndef TESSERA_GRAPH_IR_GRAPH_H_
#define TESSERA_GRAPH_IR_GRAPH_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/host_tensor.h"
#include "core/ops/operator.h"
#include "core/ops/problem.h"
#include "core/tensor_info.h"

namespace tessera::graph {

class InferenceCache;

enum class ValueId : int {};

// The name of an input that a graph has if it draws random numbers. It is a u64 scalar, and no
// input of the model: whoever runs the graph gives it another value each time.
inline constexpr char kRunCounterInput[] = "$run_counter";

// By slot, or by the name of a graph's input or output.
using ValueIds = std::map<std::string, ValueId, std::less<>>;

struct Value {
  std::string name;  // For messages and pictures. It need not be unique.
  TensorInfo info;
  std::shared_ptr<const HostTensor> constant;  // Null unless its data is known now.
};

struct Node {
  std::string name;
  Operator op;
  ValueIds inputs;
  ValueIds outputs;
};

class Graph {
 public:
  // Only the type, shape and quantization of `info` count. Names are unique among the inputs.
  absl::StatusOr<ValueId> AddInput(const std::string& name, const TensorInfo& info);
  ValueId AddConstant(const std::string& name, std::shared_ptr<const HostTensor> data,
                      const Quantization& quantization = {});

  // Checks the operator's rules, and returns its outputs. Those in `outputs` give only their type
  // and quantization.
  absl::StatusOr<ValueIds> Add(const std::string& name, const Operator& op, const ValueIds& inputs,
                               const TensorInfos& outputs = {});
  // The same elements with another scale and zero point. It runs no kernel.
  absl::StatusOr<ValueId> WithQuantization(ValueId value, const Quantization& quantization);

  // Any value may be an output, under several names too.
  absl::Status AddOutput(const std::string& name, ValueId value);

  const Value& value(ValueId id) const { return values_[static_cast<size_t>(id)]; }
  const std::vector<Value>& values() const { return values_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const ValueIds& inputs() const { return inputs_; }
  const ValueIds& outputs() const { return outputs_; }

  // Internal from here on: for the passes and the importer.
  absl::StatusOr<ValueIds> AddThrough(InferenceCache& inferences, const std::string& name,
                                      const Operator& op, const ValueIds& inputs,
                                      const TensorInfos& outputs);
  TensorInfos InfosOf(const ValueIds& ids) const;
  bool HasType(DataType type) const;  // In any value.
  // The nodes that `wanted` depends on, in topological order.
  std::vector<const Node*> NodesFor(const ValueIds& wanted) const;

 private:
  friend class Rewriter;  // It takes a graph apart, and puts another together.

  ValueId AddValue(Value value);

  std::vector<Value> values_;
  std::vector<Node> nodes_;
  std::vector<int> producers_;  // By value: an index into nodes_, or -1.
  ValueIds inputs_;
  ValueIds outputs_;
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IR_GRAPH_H_
