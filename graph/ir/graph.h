// Operators joined by values whose shapes are all known. A Graph is valid by construction, and its
// nodes are in an order in which they can run.
//
// A value is logical: dense and row-major. Where it lies in memory is decided when it is compiled.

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

enum class ValueId : int {};

// By slot, or by the name of a graph's input or output.
using ValueIds = std::map<std::string, ValueId, std::less<>>;

struct Value {
  std::string name;  // For people. It need not be unique.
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
  TensorInfos InfosOf(const ValueIds& ids) const;
  bool HasType(DataType type) const;  // In any value.
  // The nodes without which `wanted` cannot be computed, in order.
  std::vector<const Node*> NodesFor(const ValueIds& wanted) const;

 private:
  ValueId AddValue(Value value);

  std::vector<Value> values_;
  std::vector<Node> nodes_;
  ValueIds inputs_;
  ValueIds outputs_;
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IR_GRAPH_H_
