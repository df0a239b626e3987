#include <string>

#include "core/math.h"
#include "core/ops/normalization.h"
#include "core/ops/reduction.h"
#include "graph/passes/passes.h"
#include "graph/passes/pattern.h"

namespace tessera::graph {
namespace pattern {
namespace {

Pattern Mean(const Pattern& src) {
  return Of<Reduce>({{"src", src}}, [](const Reduce& op) {
    return op.function == Reduce::Function::kMean && op.keep_axes;
  });
}

Pattern LayerNormPattern() {
  const Pattern centred =
      Call(Binary::Function::kSubtract, Any("src"), Named("mean", Mean(Any("src"))));
  const Pattern variance = Named("variance", Mean(Squared(centred)));
  const Pattern normal =
      Over(centred, Call(Unary::Function::kSqrt, Plus(variance, Scalar("epsilon"))));
  const Pattern scaled = OneOf({Times(normal, Constant("scale")), normal});
  return OneOf({Plus(scaled, Constant("bias")), scaled});
}

Pattern RmsNormPattern() {
  const Pattern src = Any("src");
  const Pattern root =
      Call(Unary::Function::kSqrt, Plus(Named("mean", Mean(Squared(src))), Scalar("epsilon")));
  const Pattern inverse = OneOf({Call(Unary::Function::kReciprocal, root), Over(Near(1), root)});
  const Pattern normal = OneOf({Over(src, root), Times(src, inverse)});
  return OneOf({Times(normal, Constant("scale")), normal});
}

// In ascending order, and none negative.
Dims ReducedAxes(const Match& match, const std::string& name) {
  const Dims& listed = match.Producer(name).op.As<Reduce>()->axes;
  const int rank = match.rewriter->Info(match.At(name)).rank();
  Dims axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (listed.empty() || HasAxis(listed, axis, rank)) axes.push_back(axis);
  }
  return axes;
}

bool ReplaceLayerNorm(Rewriter& rewriter, const Node& node, const Match& match) {
  const LayerNorm op = {.axes = ReducedAxes(match, "mean"),
                        .epsilon = static_cast<float>(match.Number("epsilon"))};
  return op.axes == ReducedAxes(match, "variance") &&
         rewriter.TryReplace(node, node.name, op, match.InputsOf(op));
}

bool ReplaceRmsNorm(Rewriter& rewriter, const Node& node, const Match& match) {
  const RmsNorm op = {.axes = ReducedAxes(match, "mean"),
                      .epsilon = static_cast<float>(match.Number("epsilon"))};
  return rewriter.TryReplace(node, node.name, op, match.InputsOf(op));
}

}  // namespace
}  // namespace pattern

absl::Status RecognizeLayerNorms(Rewriter& rewriter) {
  if (!rewriter.Has<Reduce>()) return absl::OkStatus();
  static const pattern::Pattern kPattern = pattern::LayerNormPattern();
  return pattern::ReplaceMatches<Binary>(rewriter, kPattern, &pattern::ReplaceLayerNorm);
}

absl::Status RecognizeRmsNorms(Rewriter& rewriter) {
  if (!rewriter.Has<Reduce>()) return absl::OkStatus();
  static const pattern::Pattern kPattern = pattern::RmsNormPattern();
  return pattern::ReplaceMatches<Binary>(rewriter, kPattern, &pattern::ReplaceRmsNorm);
}

}  // namespace tessera::graph
