// A Graph under construction, in which shape arithmetic never becomes nodes. A node of small
// constants is computed on the host as it is added, and equal small constants are one value. So two
// computations have the same result exactly if they have the same ValueId.

#ifndef TESSERA_GRAPH_IMPORT_FOLDING_GRAPH_H_
#define TESSERA_GRAPH_IMPORT_FOLDING_GRAPH_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/host_tensor.h"
#include "graph/ir/eval/evaluate.h"
#include "graph/ir/graph.h"
#include "graph/ir/inference.h"

namespace tessera::graph {

// Equal for small tensors with the same type, shape and bits. Larger tensors have none.
std::optional<std::string> ContentKey(const HostTensor& data);

class FoldingGraph {
 public:
  // `fallback` computes for Evaluate what the host cannot.
  explicit FoldingGraph(const Evaluator& fallback);

  Graph& graph() { return graph_; }

  // As Graph's. A large constant keeps its identity.
  ValueId AddConstant(const std::string& name, SharedTensor data);
  absl::StatusOr<ValueIds> Add(const std::string& name, const Operator& op, const ValueIds& inputs,
                               const TensorInfos& outputs);

  // A constant with the value's data. FailedPrecondition if that depends on an input. No node is
  // computed twice.
  absl::StatusOr<ValueId> Evaluate(ValueId value);
  // That constant if the value has been evaluated, and otherwise the value.
  ValueId Simplest(ValueId value) const;

 private:
  std::optional<ValueIds> Fold(const std::string& name, const Operator& op, const ValueIds& inputs,
                               const TensorInfos& outputs);
  // The nodes that must still run for the value, in order.
  absl::StatusOr<std::vector<size_t>> PendingNodes(ValueId value);

  Graph graph_;
  Evaluator evaluator_;
  InferenceCache inferences_;
  absl::flat_hash_map<std::string, ValueId> small_constants_;
  absl::flat_hash_map<ValueId, SharedTensor> computed_;
  absl::flat_hash_map<ValueId, ValueId> evaluated_;
  absl::flat_hash_map<ValueId, size_t> producers_;  // Of the first `indexed_` nodes.
  size_t indexed_ = 0;
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IMPORT_FOLDING_GRAPH_H_
