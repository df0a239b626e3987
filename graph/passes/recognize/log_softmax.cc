#include "core/math.h"
#include "core/ops/normalization.h"
#include "core/ops/reduction.h"
#include "graph/passes/passes.h"
#include "graph/passes/pattern.h"

namespace tessera::graph {
namespace pattern {
namespace {

Pattern AlongOneAxis(Reduce::Function function, const Pattern& src) {
  return Of<Reduce>({{"src", src}}, [=](const Reduce& op) {
    return op.function == function && op.keep_axes && op.axes.size() == 1;
  });
}

// ONNX's own expansion. Step by step, it rounds a log-probability such as -3e-8 to 0.
Pattern LogSoftmaxPattern() {
  using enum Reduce::Function;
  const Pattern shifted = Call(Binary::Function::kSubtract, Any("src"),
                               Named("greatest", AlongOneAxis(kMax, Any("src"))));
  const Pattern sum = Named("sum", AlongOneAxis(kSum, Call(Unary::Function::kExp, shifted)));
  return Call(Binary::Function::kSubtract, shifted, Call(Unary::Function::kLog, sum));
}

bool ReplaceLogSoftmax(Rewriter& rewriter, const Node& node, const Match& match) {
  const int rank = rewriter.Info(match.At("src")).rank();
  const auto axis = [&](const char* name) {
    return AxisIndex(match.Producer(name).op.As<Reduce>()->axes[0], rank);
  };
  const Softmax op = {.axis = axis("sum"), .log = true};
  return op.axis == axis("greatest") &&
         rewriter.TryReplace(node, node.name, op, match.InputsOf(op));
}

}  // namespace
}  // namespace pattern

absl::Status RecognizeLogSoftmaxes(Rewriter& rewriter) {
  if (!rewriter.Has<Reduce>()) return absl::OkStatus();
  static const pattern::Pattern kPattern = pattern::LogSoftmaxPattern();
  return pattern::ReplaceMatches<Binary>(rewriter, kPattern, &pattern::ReplaceLogSoftmax);
}

}  // namespace tessera::graph
