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

Pattern AttentionPattern() {
  const Pattern permuted = Named("permuted", Of<Permute>({{"src", Scaled(Any("key"), "key")}}));
  const Pattern columns = MaybeScaled(OneOf({permuted, Any("key")}), "columns");
  const Pattern scores =
      MaybeScaled(Product(MaybeScaled(Any("query"), "query"), columns), "scores");
  const auto filled = [](const Pattern& value) {
    return OneOf({Choice(Any("visible"), value, Scalar("fill")),
                  Choice(Any("hidden"), Scalar("fill"), value)});
  };
  const Pattern masked = OneOf({Plus(filled(scores), Any("addend")),
                                Named("filled_last", filled(Plus(scores, Any("addend")))),
                                filled(scores), Plus(scores, Any("addend")), scores});
  const Pattern weights = Named("weights", Of<Softmax>({{"src", masked}}, [](const Softmax& op) {
                                  return AxisIndex(op.axis, 4) == 3 && op.beta == 1 && !op.log;
                                }));
  // How PyTorch gives zeros to a query that sees no key.
  const Pattern is_nan =
      Of<Classify>({{"src", Any("weights")}}, [](const Classify& op) { return op.nan; });
  return Product(OneOf({Named("guarded", Choice(is_nan, Near(0), weights)), weights}),
                 Any("value"));
}

float ScaleOf(const Match& match) {
  double scale = 1;
  for (const std::string name : {"query", "key", "columns", "scores"}) {
    if (match.Has(name + "_factor")) scale *= match.Number(name + "_factor");
    if (match.Has(name + "_divisor")) scale /= match.Number(name + "_divisor");
  }
  return static_cast<float>(scale);
}

// Transposes the keys back to [batch, heads, keys, depth]. This and the graph's own transposition
// end up as one view.
absl::StatusOr<ValueId> KeyRows(Rewriter& rewriter, const Match& match) {
  ValueId columns = match.At("key");
  if (match.Has("permuted")) {
    TESSERA_ASSIGN_OR_RETURN(columns, rewriter.AddNode(match.Producer("permuted").op, columns));
  }
  return rewriter.AddNode(Permute{{0, 1, 3, 2}}, columns);
}

// The operator's mask and bias. The operator masks first and adds the bias second. If the graph
// does it the other way round, the bias is zeroed at the masked positions.
absl::StatusOr<ValueIds> MaskAndBias(Rewriter& rewriter, const Node& node, const Match& match) {
  ValueIds inputs;
  if (match.Has("visible")) inputs["mask"] = match.At("visible");
  if (match.Has("hidden")) {
    TESSERA_ASSIGN_OR_RETURN(inputs["mask"],
                             rewriter.AddNode(Unary{Unary::Function::kNot}, match.At("hidden")));
  }
  if (match.Has("addend")) inputs[match.Has("fill") ? "bias" : "mask"] = match.At("addend");
  if (!match.Has("filled_last")) return inputs;
  const ValueId zero = rewriter.AddConstant(
      "zero", std::make_shared<const HostTensor>(rewriter.Info(inputs["bias"]).dtype, Dims()));
  TESSERA_ASSIGN_OR_RETURN(
      const ValueIds bias,
      rewriter.Add(node.name, Where(),
                   {{"condition", inputs["mask"]}, {"a", inputs["bias"]}, {"b", zero}}));
  inputs["bias"] = bias.at("dst");
  return inputs;
}

bool ReplaceAttention(Rewriter& rewriter, const Node& node, const Match& match) {
  using enum Attention::Undefined;
  Attention op = {.scale = ScaleOf(match), .undefined = match.Has("guarded") ? kZero : kNan};
  if (match.Has("fill")) op.fill = static_cast<float>(match.Number("fill"));
  const absl::StatusOr<ValueId> key = KeyRows(rewriter, match);
  absl::StatusOr<ValueIds> inputs = MaskAndBias(rewriter, node, match);
  if (op.scale <= 0 || !key.ok() || !inputs.ok()) return false;
  (*inputs)["key"] = *key;
  inputs->merge(match.InputsOf(op));
  return rewriter.TryReplace(node, node.name, op, *inputs);
}

}  // namespace
}  // namespace pattern

absl::Status RecognizeAttention(Rewriter& rewriter) {
  if (!rewriter.Has<Softmax>()) return absl::OkStatus();
  static const pattern::Pattern kPattern = pattern::AttentionPattern();
  return pattern::ReplaceMatches<MatMul>(rewriter, kPattern, &pattern::ReplaceAttention);
}

}  // namespace tessera::graph
