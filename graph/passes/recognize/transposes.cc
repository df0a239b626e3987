#include <cstdint>
#include <optional>
#include <vector>

#include "core/ops/movement.h"
#include "graph/passes/passes.h"
#include "graph/passes/pattern.h"

namespace tessera::graph {
namespace {

// If `fine` only splits the axes of `coarse`, the first of its axes that each becomes, and then its
// rank. Spare axes of one element go to the front.
std::optional<std::vector<int>> SplitsOf(const Dims& coarse, const Dims& fine) {
  std::vector<int> starts(coarse.size() + 1, static_cast<int>(fine.size()));
  for (size_t axis = coarse.size(); axis-- > 0;) {
    int start = starts[axis + 1];
    int64_t size = 1;
    if (start > 0 && fine[start - 1] <= coarse[axis]) size = fine[--start];
    while (start > 0 && size < coarse[axis]) size *= fine[--start];
    if (size != coarse[axis] || size == 0) return std::nullopt;
    starts[axis] = start;
  }
  starts.front() = 0;
  return starts;
}

bool SplitBeforePermuting(Rewriter& rewriter, const Node& node, const pattern::Match& match) {
  const ValueId permuted = node.inputs.at("src");
  const Dims order = rewriter.Producer(permuted)->op.As<Permute>()->axes;
  const Dims fine = rewriter.Info(node.outputs.at("dst")).shape;
  const auto starts = SplitsOf(rewriter.Info(permuted).shape, fine);
  if (!starts || order.empty()) return false;
  const auto rank = static_cast<int64_t>(order.size());
  Dims shape;
  Permute op{Dims(fine.size())};
  for (int64_t axis = 0; axis < rank; ++axis) {
    for (int64_t place = 0; place < rank; ++place) {
      if ((order[place] + rank) % rank != axis) continue;
      for (int part = (*starts)[place]; part < (*starts)[place + 1]; ++part) {
        op.axes[part] = std::ssize(shape);
        shape.push_back(fine[part]);
      }
    }
  }
  absl::StatusOr<ValueId> src = match.At("src");
  if (rewriter.Info(*src).shape != shape) src = rewriter.AddNode(Reshape{shape}, *src);
  return src.ok() && rewriter.TryReplace(node, node.name, op, {{"src", *src}});
}

}  // namespace

absl::Status UnflattenTransposes(Rewriter& rewriter) {
  using pattern::Of;
  const pattern::Pattern flat = Of<Reshape>({{"src", pattern::Any("src")}});
  return pattern::ReplaceMatches<Reshape>(
      rewriter, Of<Reshape>({{"src", Of<Permute>({{"src", flat}})}}), SplitBeforePermuting);
}

}  // namespace tessera::graph
