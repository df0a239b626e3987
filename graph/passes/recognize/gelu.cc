#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/ops/elementwise.h"
#include "graph/passes/passes.h"
#include "graph/passes/pattern.h"

namespace tessera::graph {
namespace pattern {
namespace {

using enum Unary::Function;

Pattern Gated(const Pattern& x, const Pattern& gate) {
  return ScaledProduct(x, Plus(gate, Near(1)), 0.5);
}

Pattern ErfGeluPattern(const Pattern& x) {
  return Gated(x, Call(kErf, Scaled(x, 1 / std::numbers::sqrt2)));
}

Pattern TanhGeluPattern(const Pattern& x) {
  constexpr double kCubic = 0.044715;
  const double slope = std::sqrt(2 / std::numbers::pi);
  const Pattern cube = OneOf({Call(Binary::Function::kPower, x, Near(3)), Times(Squared(x), x)});
  const Pattern square_term = OneOf({Scaled(Squared(x), kCubic), Times(Scaled(x, kCubic), x)});
  const Pattern cube_term = OneOf({Scaled(cube, kCubic), Times(square_term, x)});
  return Gated(x, Call(kTanh, OneOf({Scaled(Plus(x, cube_term), slope),
                                     ScaledProduct(x, Plus(square_term, Near(1)), slope)})));
}

Pattern GeluPattern() {
  return OneOf({Named("exact", ErfGeluPattern(Any("src"))), TanhGeluPattern(Any("src"))});
}

bool ReplaceGelu(Rewriter& rewriter, const Node& node, const Match& match) {
  const Unary op = {.function = match.Has("exact") ? kGelu : kGeluTanh};
  return rewriter.TryReplace(node, node.name, op, match.InputsOf(op));
}

}  // namespace
}  // namespace pattern

absl::Status RecognizeGelus(Rewriter& rewriter) {
  // The pattern has many alternatives, which are not worth trying in a graph that has no gate.
  const auto is_gate = [](const Node* node) {
    const auto* op = &node->op.signature() == &Unary::signature() ? node->op.As<Unary>() : nullptr;
    return op != nullptr &&
           (op->function == Unary::Function::kErf || op->function == Unary::Function::kTanh);
  };
  if (std::ranges::none_of(rewriter.nodes(), is_gate)) return absl::OkStatus();
  static const pattern::Pattern kPattern = pattern::GeluPattern();
  return pattern::ReplaceMatches<Binary>(rewriter, kPattern, &pattern::ReplaceGelu);
}

}  // namespace tessera::graph
