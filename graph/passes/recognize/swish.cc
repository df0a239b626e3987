#include "core/ops/elementwise.h"
#include "graph/passes/passes.h"
#include "graph/passes/pattern.h"

namespace tessera::graph {
namespace pattern {
namespace {

Pattern WithParameters(Unary::Function function, float alpha, float beta, const Pattern& src) {
  return Of<Unary>({{"src", src}}, [=](const Unary& op) {
    return op.function == function && !op.quantized && float{op.alpha} == alpha &&
           float{op.beta} == beta;
  });
}

Pattern SwishPattern() {
  using enum Unary::Function;
  const Pattern x = Any("src");
  const Pattern hard =
      OneOf({ScaledProduct(x, WithParameters(kClamp, 0, 6, Plus(x, Near(3))), 1.0 / 6),
             Times(x, WithParameters(kHardSigmoid, 1.f / 6, 0.5f, x))});
  return OneOf({Times(x, Call(kLogistic, x)), Named("hard", hard)});
}

bool ReplaceSwish(Rewriter& rewriter, const Node& node, const Match& match) {
  const Unary op = {match.Has("hard") ? Unary::Function::kHardSwish : Unary::Function::kSwish};
  return rewriter.TryReplace(node, node.name, op, match.InputsOf(op));
}

}  // namespace
}  // namespace pattern

absl::Status RecognizeSwishes(Rewriter& rewriter) {
  static const pattern::Pattern kPattern = pattern::SwishPattern();
  return pattern::ReplaceMatches<Binary>(rewriter, kPattern, &pattern::ReplaceSwish);
}

}  // namespace tessera::graph
