#include <optional>

#include "core/ops/normalization.h"
#include "graph/passes/passes.h"
#include "graph/passes/pattern.h"
#include "graph/passes/recognize/statistics.h"

namespace tessera::graph {
namespace pattern {
namespace {

// rows / sqrt(spread + epsilon), and perhaps a scale, which Flax applies to the inverse root.
Pattern Normalized(const Pattern& rows, const Pattern& spread) {
  const Pattern root =
      Call(Unary::Function::kSqrt, Plus(PerRow("spread", spread), Scalar("epsilon")));
  const Pattern inverse = OneOf({Call(Unary::Function::kReciprocal, root), Over(Near(1), root)});
  const Pattern normal = OneOf({Over(rows, root), Times(rows, inverse)});
  const Pattern scale = Constant("scale");
  return OneOf({Times(normal, scale), normal, Times(rows, Times(inverse, scale))});
}

Pattern LayerNormPattern() {
  using enum Binary::Function;
  const Pattern src = Any("src");
  const Pattern mean = Named("average", Mean("mean", src));
  const Pattern centred = Call(kSubtract, src, PerRow("centre", mean));
  // Flax's variance, which rounding could make negative.
  const Pattern difference = Call(kSubtract, Mean("squares", Squared(src)), Squared(mean));
  const Pattern scaled = Normalized(
      centred, OneOf({Mean("squares", Squared(centred)), Commuted(kMax, difference, Near(0))}));
  return OneOf({Plus(scaled, Constant("bias")), scaled});
}

Pattern RmsNormPattern() { return Normalized(Any("src"), Mean("squares", Squared(Any("src")))); }

template <typename Norm>
bool ReplaceNorm(Rewriter& rewriter, const Node& node, const Match& match) {
  const std::optional<Dims> axes = AxesOf(match, "squares", "spread");
  if (!axes || (match.Has("mean") && axes != AxesOf(match, "mean", "centre"))) return false;
  const Norm op = {.axes = *axes, .epsilon = static_cast<float>(match.Number("epsilon"))};
  return rewriter.TryReplace(node, node.name, op, match.InputsOf(op));
}

}  // namespace
}  // namespace pattern

absl::Status RecognizeLayerNorms(Rewriter& rewriter) {
  if (!rewriter.Has<Reduce>()) return absl::OkStatus();
  static const pattern::Pattern kPattern = pattern::LayerNormPattern();
  return pattern::ReplaceMatches<Binary>(rewriter, kPattern, &pattern::ReplaceNorm<LayerNorm>);
}

absl::Status RecognizeRmsNorms(Rewriter& rewriter) {
  if (!rewriter.Has<Reduce>()) return absl::OkStatus();
  static const pattern::Pattern kPattern = pattern::RmsNormPattern();
  return pattern::ReplaceMatches<Binary>(rewriter, kPattern, &pattern::ReplaceNorm<RmsNorm>);
}

}  // namespace tessera::graph
