// The mechanism behind every pass. A Graph cannot be edited, so the Rewriter copies it node by
// node, from from() to to(), and lets a rule emit something else in place of any node.
//
// This pass turns relu(relu(x)) into relu(x):
//
//   Rewriter::Apply(graph, [](Rewriter& rewriter, const Node& node) {
//     if (!IsRelu(node)) return false;  // The node is copied.
//     const Node* inner = rewriter.Producer(node.inputs.at("src"));
//     return inner != nullptr && IsRelu(*inner) &&
//            rewriter.TryReplace(node, node.name, node.op, rewriter.Mapped(inner->inputs));
//   });
//
// A ValueId belongs to one of the two graphs. A rule inspects values of from(), and Mapped gives
// their counterparts in to(). It need not clean up: the inner relu above was copied already, and
// the next pass drops it as dead code.

#ifndef TESSERA_GRAPH_PASSES_REWRITER_H_
#define TESSERA_GRAPH_PASSES_REWRITER_H_

#include <map>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/ops/convolution.h"
#include "core/ops/matrix.h"
#include "core/ops/operator.h"
#include "graph/ir/graph.h"

namespace tessera::graph {

class Rewriter {
 public:
  // A rule sees each live node of from(), in topological order. It returns true if it has replaced
  // all of the node's outputs. Otherwise the node is copied.
  using Rule = absl::FunctionRef<absl::StatusOr<bool>(Rewriter&, const Node&)>;
  static absl::StatusOr<Graph> Apply(const Graph& graph, Rule rule);

  const Graph& from() const { return from_; }
  Graph& to() { return to_; }

  // These take values of from().
  const TensorInfo& Info(ValueId id) const { return from_.value(id).info; }
  bool IsConstant(ValueId id) const { return from_.value(id).constant != nullptr; }
  // Each slot that reads the value is a use, and so is each output of the graph.
  int UseCount(ValueId id) const { return use_counts_.at(id); }
  // Null for an input or a constant.
  const Node* Producer(ValueId id) const;
  // As Producer, but null unless the value has one use, so that the producer can be fused into it.
  const Node* SingleUseProducer(ValueId id) const;
  // The same values in to().
  ValueId Mapped(ValueId id);
  ValueIds Mapped(const ValueIds& ids);

  void Replace(ValueId id, ValueId replacement) { mapped_[id] = replacement; }
  // Replaces `node` with `op`, which reads `inputs` of to(). Returns false if `op` refuses those
  // inputs, or if its outputs would differ from the node's in shape, type or quantization.
  bool TryReplace(const Node& node, const std::string& name, const Operator& op,
                  const ValueIds& inputs);
  // Adds a node with one input to to(), such as a reshape, and returns its dst. That has the type
  // and quantization of `src`.
  absl::StatusOr<ValueId> AddNode(const Operator& op, ValueId src);

 private:
  explicit Rewriter(const Graph& from) : from_(from) {}

  absl::Status Emit(const Node& node, const std::string& name, const Operator& op,
                    const ValueIds& inputs);

  const Graph& from_;
  Graph to_;
  std::map<ValueId, ValueId> mapped_;
  std::map<ValueId, const Node*> producers_;
  std::map<ValueId, int> use_counts_;
};

// A Gemm as it is, or a MatMul as a Gemm. If the MatMul is of vectors or integers, adding the Gemm
// to a graph will fail.
std::optional<Gemm> AsGemm(const Operator& op);

// A copy of `op` after `edit`, if it is one of `Ops` and `edit` returns true.
template <typename... Ops, typename Edit>
std::optional<Operator> Edited(const Operator& op, Edit edit) {
  std::optional<Operator> result;
  const auto attempt = [&](const auto* original) {
    if (original == nullptr) return;
    if (auto copy = *original; edit(copy)) result = Operator(copy);
  };
  (attempt(op.As<Ops>()), ...);
  return result;
}

// As Edited, for all four convolutions and any `Others`.
template <typename... Others, typename Edit>
std::optional<Operator> EditedConvolution(const Operator& op, Edit edit) {
  return Edited<Conv2d, DepthwiseConv2d, TransposedConv2d, Conv3d, Others...>(op, edit);
}

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_PASSES_REWRITER_H_
