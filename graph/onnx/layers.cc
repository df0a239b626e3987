// Matrix products and attention.

#include "core/ops/attention.h"
#include "core/ops/matrix.h"
#include "graph/onnx/compose.h"
#include "graph/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

void TranslateGemm(Translation& t) {
  ValueIds inputs = {{"a", FloatInput(t, 0)}, {"b", t.Input(1)}};
  Gemm op = {.alpha = t.Real("alpha", 1),
             .transpose_a = t.Integer("transA", 0) != 0,
             .transpose_b = t.Integer("transB", 0) != 0};
  const float beta = t.Real("beta", 1);
  t.Integer("broadcast", 0);  // Before opset 7, it only permits what the shapes say.
  const bool any_rank = t.opset() >= 29;
  if (!RequireRank(t, 0, any_rank ? 1 : 2, any_rank ? kMaxRank : 2) || !RequireRank(t, 1, 2, 2))
    return;
  const Dims given = t.Info(inputs["a"]).shape;
  const bool vector = given.size() == 1;
  if (vector) {
    inputs["a"] = t.Reshaped(inputs["a"], {1, given[0]});
    op.transpose_a = false;
  }
  if (t.HasInput(2) && beta != 0) {
    const int64_t columns = t.Info(inputs["b"]).dim(op.transpose_b ? 0 : 1);
    const Dims addend = t.Info(t.Input(2)).shape;
    if (beta == 1 && (addend == Dims{columns} || addend == Dims{1, columns})) {
      inputs["bias"] = t.Reshaped(t.Input(2), {columns});
    } else {
      inputs["c"] = t.Input(2);
      op.beta = beta;
    }
  }
  const ValueId result = t.Apply(op, inputs, t.Info(inputs["a"]));
  t.SetOutput(0, vector ? t.Reshaped(result, {t.Info(result).elements()}) : result);
}

void TranslateMatMul(Translation& t) {
  const ValueId a = FloatInput(t, 0);
  t.SetOutput(0, t.Apply(MatMul{}, {{"a", a}, {"b", t.Input(1)}}, t.Info(a)));
}

// As [batch, heads, positions, depth]. An input of rank 3 has its heads side by side.
ValueId ByHead(Translation& t, size_t index, const std::string& heads_attribute) {
  const ValueId value = FloatInput(t, index);
  const Dims shape = t.Info(value).shape;
  const int64_t heads = t.Integer(heads_attribute, 0);
  if (!RequireRank(t, index, 3, 4) || shape.size() == 4) return value;
  if (!Require(t, heads > 0 && shape[2] % heads == 0, heads_attribute, "=", heads,
               " must divide the ", shape[2], " features of input ", index))
    return value;
  return t.Permuted(t.Reshaped(value, {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
}

void TranslateAttention(Translation& t) {
  ValueIds inputs = {{"query", ByHead(t, 0, "q_num_heads")},
                     {"key", ByHead(t, 1, "kv_num_heads")},
                     {"value", ByHead(t, 2, "kv_num_heads")}};
  Attention op = {.scale = t.Real("scale", 0), .causal = t.Integer("is_causal", 0) != 0};
  t.Integer("softmax_precision", 0);      // It is always f32.
  t.Integer("qk_matmul_output_mode", 0);  // Of an output that is refused.
  SupportsSetting(t, op.scale > 0 || !t.HasAttribute("scale"), "a scale that is not positive");
  SupportsSetting(t, t.Real("softcap", 0) == 0, "softcap");
  SupportsSetting(t, !t.HasInput(6), "nonpad_kv_seqlen");
  if (t.HasInput(4) || t.HasInput(5)) {
    if (!RequireRank(t, 4, 4, 4)) return;
    if (op.causal) op.past = t.Info(t.Input(4)).dim(2);
    inputs["key"] = t.Joined({t.Input(4), inputs["key"]}, 2);
    inputs["value"] = t.Joined({t.Input(5), inputs["value"]}, 2);
  }
  if (!t.ok()) return;
  for (const char* slot : {"query", "value"})
    Supports(t, t.Info(inputs[slot]).dim(3) <= Attention::kMaxDepth, "a head size over ",
             Attention::kMaxDepth);
  if (t.HasInput(3)) {
    inputs["mask"] =
        TypedInput(t, 3, {DataType::kBool, DataType::kF32, DataType::kF16, DataType::kBF16});
    const TensorInfo mask = t.Info(inputs["mask"]);
    if (!t.ok()) return;
    // From opset 24, such a mask is padded and not broadcast.
    Supports(t, t.opset() < 24 || mask.rank() == 0 || mask.dim(-1) >= t.Info(inputs["key"]).dim(2),
             "a mask that is shorter than the keys");
  }
  ValueId result = t.Apply(op, inputs, t.Info(inputs["query"]));
  const Dims shape = t.Info(result).shape;
  if (t.ok() && t.Info(t.Input(0)).rank() == 3) {
    result =
        t.Reshaped(t.Permuted(result, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
  }
  t.SetOutput(0, result);
  t.SetOutput(1, inputs["key"]);
  t.SetOutput(2, inputs["value"]);
}

}  // namespace

void AddLayerTranslators(Translators& all) {
  all["Gemm"] = {TranslateGemm};
  all["MatMul"] = {TranslateMatMul};
  all["Attention"] = {TranslateAttention};
}

}  // namespace tessera::graph::onnx
