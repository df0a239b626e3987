// An interpreter for graphs, which computes values one node at a time on host tensors. Constant
// folding, shape arithmetic and tests use it.

#ifndef TESSERA_GRAPH_IR_EVAL_EVALUATE_H_
#define TESSERA_GRAPH_IR_EVAL_EVALUATE_H_

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/host_tensor.h"
#include "core/ops/problem.h"
#include "graph/ir/graph.h"

namespace tessera::graph {

// Runs one operator on dense host tensors. HostEvaluator, DeviceEvaluator and reference::Run are
// evaluators.
using Evaluator = std::function<absl::StatusOr<HostTensors>(const Problem&, const HostTensors&)>;

using SharedTensors = std::map<std::string, std::shared_ptr<const HostTensor>, std::less<>>;

// A node with the data of its inputs, apart from any graph.
struct Computation {
  std::string name;
  Operator op;
  TensorInfos tensors;  // Of the inputs and the outputs.
  SharedTensors inputs;
};

// The outputs of one node, from the data of its inputs, which it loads. Views need no evaluator.
absl::StatusOr<SharedTensors> Evaluate(const Computation& node, const Evaluator& evaluator);
absl::StatusOr<SharedTensors> EvaluateNode(const Graph& graph, const Node& node,
                                           const SharedTensors& inputs, const Evaluator& evaluator);

// FailedPrecondition, naming the input, if a value depends on one that `inputs` lacks.
absl::StatusOr<SharedTensors> EvaluateValues(const Graph& graph, const ValueIds& wanted,
                                             const HostTensors& inputs, const Evaluator& evaluator);
// The same for one value that depends on no input.
absl::StatusOr<HostTensor> Evaluate(const Graph& graph, ValueId value, const Evaluator& evaluator);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IR_EVAL_EVALUATE_H_
