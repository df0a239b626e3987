#include <limits>
#include <optional>

#include "core/ops/normalization.h"
#include "graph/passes/passes.h"
#include "graph/passes/pattern.h"
#include "graph/passes/recognize/statistics.h"

namespace tessera::graph {
namespace pattern {
namespace {

// ONNX's own expansions, and JAX's. Step by step, a log-probability such as -3e-8 rounds to 0.
Pattern SoftmaxPattern() {
  using enum Binary::Function;
  const Pattern greatest = Reduced("greatest", Reduce::Function::kMax, Any("src"));
  const Pattern initial = Near(-std::numeric_limits<double>::infinity());
  const Pattern shifted = Call(
      kSubtract, Any("src"), PerRow("shift", OneOf({greatest, Commuted(kMax, greatest, initial)})));
  const Pattern powers = Call(Unary::Function::kExp, shifted);
  const Pattern total = PerRow("total", Reduced("sum", Reduce::Function::kSum, powers));
  return OneOf({Named("log", Call(kSubtract, shifted, Call(Unary::Function::kLog, total))),
                Over(powers, total)});
}

bool ReplaceSoftmax(Rewriter& rewriter, const Node& node, const Match& match) {
  const std::optional<Dims> axes = AxesOf(match, "sum", "total");
  if (!axes || axes->size() != 1 || axes != AxesOf(match, "greatest", "shift")) return false;
  const Softmax op = {.axis = axes->front(), .log = match.Has("log")};
  return rewriter.TryReplace(node, node.name, op, match.InputsOf(op));
}

}  // namespace
}  // namespace pattern

absl::Status RecognizeSoftmaxes(Rewriter& rewriter) {
  if (!rewriter.Has<Reduce>()) return absl::OkStatus();
  static const pattern::Pattern kPattern = pattern::SoftmaxPattern();
  return pattern::ReplaceMatches<Binary>(rewriter, kPattern, &pattern::ReplaceSoftmax);
}

}  // namespace tessera::graph
