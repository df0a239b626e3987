// Matrix products.

#include "graph/import/onnx/ops/matrix.h"

#include <cmath>

#include "core/ops/matrix.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

// Exact, so its factors must be whole numbers.
IntegerGemm OnIntegers(Translation& t, const Gemm& op) {
  const auto whole = [&](const char* name, float factor) {
    const bool fits = factor == std::trunc(factor) && std::abs(factor) < 0x1p63f;
    return Supports(t, fits, name, "=", factor, " on integers") ? static_cast<int64_t>(factor) : 1;
  };
  return {whole("alpha", op.alpha), op.beta.given() ? whole("beta", op.beta) : 1, op.transpose_a,
          op.transpose_b};
}

void TranslateGemm(Translation& t) { t.SetOutput(0, GemmResult(t)); }

void TranslateMatMul(Translation& t) {
  const ValueId a = FactorInput(t, 0);
  t.SetOutput(0, MatrixProduct(t, a, t.Input(1)));
}

}  // namespace

ValueId FactorInput(Translation& t, size_t index) {
  using enum DataType;
  return TypedInput(t, index, {kF32, kF16, kBF16, kS32, kU32, kS64, kU64});
}

ValueId MatrixProduct(Translation& t, ValueId a, ValueId b) {
  const TensorInfo left = t.Info(a);
  const TensorInfo right = t.Info(b);
  if (IsFloat(left.dtype)) return t.Apply(MatMul{}, {{"a", a}, {"b", b}}, left);
  if (left.rank() == 1) a = t.Reshaped(a, {1, left.dim(0)});
  if (right.rank() == 1) b = t.Reshaped(b, {right.dim(0), 1});
  const ValueId product = t.Apply(IntegerGemm{}, {{"a", a}, {"b", b}});
  if (!t.ok()) return product;
  Dims shape = t.Info(product).shape;
  if (left.rank() == 1) shape.erase(shape.end() - 2);
  if (right.rank() == 1) shape.pop_back();
  return t.Reshaped(product, shape);
}

ValueId GemmResult(Translation& t) {
  ValueIds inputs = {{"a", FactorInput(t, 0)}, {"b", t.Input(1)}};
  Gemm op = {.alpha = t.Real("alpha", 1),
             .transpose_a = t.Integer("transA", 0) != 0,
             .transpose_b = t.Integer("transB", 0) != 0};
  const float beta = t.Real("beta", 1);
  t.Integer("broadcast", 0);  // Before opset 7, it only permits what the shapes say.
  const bool any_rank = t.opset() >= 29;
  if (!RequireRank(t, 0, any_rank ? 1 : 2, any_rank ? kMaxRank : 2) || !RequireRank(t, 1, 2, 2))
    return inputs["a"];
  const Dims given = t.Info(inputs["a"]).shape;
  const bool vector = given.size() == 1;
  if (vector) {
    inputs["a"] = t.Reshaped(inputs["a"], {1, given[0]});
    op.transpose_a = false;
  }
  const bool floats = IsFloat(t.Info(inputs["a"]).dtype);
  if (t.HasInput(2) && beta != 0) {
    const int64_t columns = t.Info(inputs["b"]).dim(op.transpose_b ? 0 : 1);
    const Dims addend = t.Info(t.Input(2)).shape;
    if (floats && beta == 1 && (addend == Dims{columns} || addend == Dims{1, columns})) {
      inputs["bias"] = t.Reshaped(t.Input(2), {columns});
    } else {
      inputs["c"] = t.Input(2);
      op.beta = beta;
    }
  }
  const ValueId result =
      t.Apply(floats ? Operator(op) : OnIntegers(t, op), inputs, t.Info(inputs["a"]));
  return vector ? t.Reshaped(result, {t.Info(result).elements()}) : result;
}

void AddMatrixTranslators(Translators& all) {
  all["Gemm"] = {TranslateGemm};
  all["MatMul"] = {TranslateMatMul};
}

}  // namespace tessera::graph::onnx
