// Matrix products.

#include "core/ops/matrix.h"

#include "graph/import/onnx/translation.h"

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

}  // namespace

void AddMatrixTranslators(Translators& all) {
  all["Gemm"] = {TranslateGemm};
  all["MatMul"] = {TranslateMatMul};
}

}  // namespace tessera::graph::onnx
