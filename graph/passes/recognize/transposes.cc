#include <algorithm>
#include <numeric>
#include <utility>

#include "core/ops/movement.h"
#include "graph/passes/passes.h"
#include "graph/passes/pattern.h"

namespace tessera::graph {

absl::Status UnflattenTransposes(Rewriter& rewriter) {
  using pattern::Of;
  const pattern::Pattern flat = Named("flat", Of<Reshape>({{"src", pattern::Any("matrices")}}));
  const pattern::Pattern transposed =
      Of<Permute>({{"src", flat}}, [](const Permute& op) { return op.axes == Dims{0, 2, 1}; });
  return pattern::ReplaceMatches<Reshape>(
      rewriter, Of<Reshape>({{"src", transposed}}),
      [](Rewriter& rewriter, const Node& node, const pattern::Match& match) {
        const ValueId matrices = match.At("matrices");
        Dims shape = rewriter.Info(matrices).shape;
        const Dims& flat_shape = rewriter.Info(match.At("flat")).shape;
        if (shape.size() < 2 || !std::equal(shape.end() - 2, shape.end(), flat_shape.begin() + 1))
          return false;
        Permute op{Dims(shape.size())};
        std::iota(op.axes.begin(), op.axes.end(), 0);
        for (Dims* list : {&shape, &op.axes}) std::swap(list->end()[-2], list->back());
        return shape == rewriter.Info(node.outputs.at("dst")).shape &&
               rewriter.TryReplace(node, node.name, op, {{"src", matrices}});
      });
}

}  // namespace tessera::graph
