#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "core/ops/convolution.h"
#include "core/ops/movement.h"
#include "core/status.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

// The permutation that moves one axis, and keeps the order of the others.
Permute MoveAxis(int rank, int from, int to) {
  Dims axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return {axes};
}

class ChannelsLast {
 public:
  absl::StatusOr<bool> Convert(Rewriter& rewriter, const Node& node) {
    const std::optional<Operator> converted = EditedConvolution(node.op, [](auto& op) {
      return std::exchange(op.layout, Layout::kChannelsLast) == Layout::kChannelsFirst;
    });
    if (!converted) return false;
    const ValueId dst = node.outputs.at("dst");
    const int rank = rewriter.Info(dst).rank();
    const int last_of_weights = node.op.As<DepthwiseConv2d>() != nullptr ? 0 : 1;
    ValueIds inputs = node.inputs;
    for (const char* slot : {"src", "residual"}) {
      if (!inputs.contains(slot)) continue;
      TESSERA_ASSIGN_OR_RETURN(inputs[slot], WithAxisLast(rewriter, inputs[slot], 1));
    }
    TESSERA_ASSIGN_OR_RETURN(inputs["weights"],
                             WithAxisLast(rewriter, inputs["weights"], last_of_weights));
    TESSERA_ASSIGN_OR_RETURN(const ValueIds outputs, rewriter.Add(node.name, *converted, inputs,
                                                                  {{"dst", rewriter.Info(dst)}}));
    TESSERA_ASSIGN_OR_RETURN(const ValueId result,
                             rewriter.AddNode(MoveAxis(rank, rank - 1, 1), outputs.at("dst")));
    rewriter.Replace(dst, result);
    return true;
  }

 private:
  // Convolutions that read one value share its permutation, and so any copy that it needs.
  absl::StatusOr<ValueId> WithAxisLast(Rewriter& rewriter, ValueId value, int axis) {
    if (const auto known = permuted_.find({value, axis}); known != permuted_.end())
      return known->second;
    const int rank = rewriter.Info(value).rank();
    TESSERA_ASSIGN_OR_RETURN(const ValueId permuted,
                             rewriter.AddNode(MoveAxis(rank, axis, rank - 1), value));
    return permuted_[{value, axis}] = permuted;
  }

  std::map<std::pair<ValueId, int>, ValueId> permuted_;
};

}  // namespace

absl::Status ConvolveChannelsLast(Rewriter& rewriter) {
  ChannelsLast pass;
  return rewriter.ApplyToConvolutions(
      [&](Rewriter& rewriter, const Node& node) { return pass.Convert(rewriter, node); });
}

}  // namespace tessera::graph
