// What every pass is made of: copying a graph node by node, and replacing those that a rule
// matches.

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
  // Sees each node of from() that an output needs, in order. Returns whether it has replaced all of
  // the node's outputs; otherwise the node is copied. What it leaves unused, the next pass drops.
  using Rule = absl::FunctionRef<absl::StatusOr<bool>(Rewriter&, const Node&)>;
  static absl::StatusOr<Graph> Apply(const Graph& graph, Rule rule);

  const Graph& from() const { return from_; }
  Graph& to() { return to_; }

  // These take values of from().
  const TensorInfo& Info(ValueId id) const { return from_.value(id).info; }
  bool IsConstant(ValueId id) const { return from_.value(id).constant != nullptr; }
  // Each slot of a node counts, and so does each output of the graph.
  int Readers(ValueId id) const { return readers_.at(id); }
  // Null for an input or a constant.
  const Node* Producer(ValueId id) const;
  // Also null unless the value is read just once, so that its producer can be merged with its
  // reader.
  const Node* PrivateProducer(ValueId id) const;
  // The same values in to().
  ValueId Mapped(ValueId id);
  ValueIds Mapped(const ValueIds& ids);

  void Replace(ValueId id, ValueId replacement) { mapped_[id] = replacement; }
  // Has `op` give the outputs of `node`, from `inputs` of to(). False if its rules do not allow
  // that.
  bool TryReplace(const Node& node, const std::string& name, const Operator& op,
                  const ValueIds& inputs);
  // Adds a node to to(), and returns its dst, which has its src's type and quantization.
  absl::StatusOr<ValueId> Moved(const Operator& op, ValueId src);

 private:
  explicit Rewriter(const Graph& from) : from_(from) {}

  absl::Status Emit(const Node& node, const std::string& name, const Operator& op,
                    const ValueIds& inputs);

  const Graph& from_;
  Graph to_;
  std::map<ValueId, ValueId> mapped_;
  std::map<ValueId, const Node*> producers_;
  std::map<ValueId, int> readers_;
};

// A Gemm or a MatMul. Gemm's own rules refuse the vectors and integers that MatMul allows.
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

template <typename... Others, typename Edit>
std::optional<Operator> EditedConvolution(const Operator& op, Edit edit) {
  return Edited<Conv2d, DepthwiseConv2d, TransposedConv2d, Conv3d, Others...>(op, edit);
}

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_PASSES_REWRITER_H_
