#include "core/ops/attention.h"

#include <memory>
#include <string>

#include "core/math.h"
#include "core/ops/matrix.h"
#include "core/ops/movement.h"
#include "core/ops/normalization.h"
#include "core/status.h"
#include "graph/passes/passes.h"
#include "graph/passes/pattern.h"

namespace tessera::graph {
namespace pattern {
namespace {

// The lowest f16. A score that is set to this or less has no weight.
constexpr double kHighestFill = -65504;

Pattern Scaled(const Pattern& value, const std::string& name) {
  return OneOf({Times(value, Scalar(name + "_factor")), Over(value, Scalar(name + "_divisor"))});
}

Pattern MaybeScaled(const Pattern& value, const std::string& name) {
  return OneOf({Scaled(value, name), value});
}

Pattern Product(const Pattern& a, const Pattern& b) {
  return Of<MatMul>({{"a", a}, {"b", b}}, [](const MatMul& op) {
    return !op.transpose_a && !op.transpose_b && op.activation == Activation();
  });
}

Pattern Choice(const Pattern& condition, const Pattern& a, const Pattern& b) {
  return Of<Where>({{"condition", condition}, {"a", a}, {"b", b}});
}

Pattern AttentionForm() {
  const Pattern permuted = Named("permuted", Of<Permute>({{"src", Scaled(Any("key"), "key")}}));
  const Pattern columns = MaybeScaled(OneOf({permuted, Any("key")}), "columns");
  const Pattern scores =
      MaybeScaled(Product(MaybeScaled(Any("query"), "query"), columns), "scores");
  const Pattern filled = OneOf({Choice(Any("visible"), scores, Scalar("fill")),
                                Choice(Any("hidden"), Scalar("fill"), scores), scores});
  const Pattern weights = Named(
      "weights",
      Of<Softmax>({{"src", OneOf({Plus(filled, Any("mask")), filled})}}, [](const Softmax& op) {
        return AxisIndex(op.axis, 4) == 3 && op.beta == 1 && !op.log;
      }));
  // How PyTorch gives zeros to a query that sees no key, as Attention does.
  const Pattern is_nan =
      Of<Classify>({{"src", Any("weights")}}, [](const Classify& op) { return op.nan; });
  return Product(OneOf({Choice(is_nan, Near(0), weights), weights}), Any("value"));
}

float ScaleOf(const Match& match) {
  double scale = 1;
  for (const std::string name : {"query", "key", "columns", "scores"}) {
    if (match.Has(name + "_factor")) scale *= match.Number(name + "_factor");
    if (match.Has(name + "_divisor")) scale /= match.Number(name + "_divisor");
  }
  return static_cast<float>(scale);
}

// The permutations become one view.
absl::StatusOr<ValueId> KeyRows(Rewriter& rewriter, const Match& match) {
  ValueId columns = rewriter.Mapped(match.values.at("key"));
  if (match.Has("permuted")) {
    TESSERA_ASSIGN_OR_RETURN(columns, rewriter.Moved(match.Producer("permuted").op, columns));
  }
  return rewriter.Moved(Permute{{0, 1, 3, 2}}, columns);
}

// What to add to the scores instead of filling them. Unlike a mask of bools, a finite fill leaves
// weights to a query whose keys are all hidden.
absl::StatusOr<ValueId> MaskWithFill(Rewriter& rewriter, const Node& node, const Match& match) {
  Graph& graph = rewriter.to();
  const ValueId fill = rewriter.Mapped(match.values.at("fill"));
  const ValueId zero = graph.AddConstant(
      "zero", std::make_shared<const HostTensor>(graph.value(fill).info.dtype, Dims()));
  const bool hides = match.Has("hidden");
  const ValueId condition = rewriter.Mapped(match.values.at(hides ? "hidden" : "visible"));
  TESSERA_ASSIGN_OR_RETURN(ValueIds mask, graph.Add(node.name, Where(),
                                                    {{"condition", condition},
                                                     {"a", hides ? fill : zero},
                                                     {"b", hides ? zero : fill}}));
  if (match.Has("mask")) {
    TESSERA_ASSIGN_OR_RETURN(
        mask, graph.Add(node.name, Binary(),
                        {{"a", mask.at("dst")}, {"b", rewriter.Mapped(match.values.at("mask"))}}));
  }
  return mask.at("dst");
}

bool Replace(Rewriter& rewriter, const Node& node, const Match& match) {
  const Attention op = {.scale = ScaleOf(match)};
  const absl::StatusOr<ValueId> key = KeyRows(rewriter, match);
  if (op.scale <= 0 || !key.ok()) return false;
  ValueIds inputs = rewriter.Mapped(match.InputsOf(op));
  inputs["key"] = *key;
  if (match.Has("fill")) {
    const bool hides = match.Number("fill") <= kHighestFill;
    const absl::StatusOr<ValueId> mask = MaskWithFill(rewriter, node, match);
    if (!hides || !mask.ok()) return false;
    inputs["mask"] = *mask;
  }
  return rewriter.TryReplace(node, node.name, op, inputs);
}

}  // namespace
}  // namespace pattern

absl::StatusOr<Graph> RecognizeAttention(const Graph& graph) {
  return ReplaceMatches(graph, pattern::AttentionForm(), &pattern::Replace);
}

}  // namespace tessera::graph
