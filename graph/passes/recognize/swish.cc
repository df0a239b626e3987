#include "core/ops/elementwise.h"
#include "graph/passes/passes.h"
#include "graph/passes/pattern.h"

namespace tessera::graph {

absl::Status RecognizeSwishes(Rewriter& rewriter) {
  const pattern::Pattern x = pattern::Any("src");
  const pattern::Pattern swish = Times(x, Call(Unary::Function::kLogistic, x));
  return pattern::ReplaceMatches<Binary>(
 rewriter, swish, [](Rewriter& rewriter, const Node& node, const pattern::Match& match) {
        const Unary op = {.function = Unary::Function::kSwish};
        return rewriter.TryReplace(node, node.name, op, match.InputsOf(op));
      });
}

}  // namespace tessera::graph
