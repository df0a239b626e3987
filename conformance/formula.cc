#include "conformance/formula.h"

#include <algorithm>

#include "core/ops/convolution.h"
#include "core/ops/matrix.h"
#include "core/ops/output_stage.h"
#include "core/ops/pack.h"
#include "core/status.h"

namespace tessera::conformance {
namespace {

Formula MatrixProduct(const Problem& problem, const char* lhs, const char* rhs, bool transposed) {
  Formula formula = {.kind = Formula::Kind::kProducts, .lhs = lhs, .rhs = rhs};
  const TensorInfo& matrix = problem.tensor(rhs);
  if (matrix.rank() == 1) {
    formula.terms = matrix.dim(0);
  } else {
    formula.column_axis = matrix.rank() - (transposed ? 2 : 1);
    formula.terms = matrix.dim(transposed ? -1 : -2);
  }
  return formula;
}

// Takes those of the attributes that the operator has.
template <typename Op>
Formula WithAttributes(Formula formula, const Op& op) {
  if constexpr (requires { op.alpha; }) {
    formula.alpha = op.alpha;
    formula.beta = op.beta;
  }
  if constexpr (requires { op.activation; }) formula.activation = op.activation;
  if constexpr (requires { op.precision; }) formula.precision = op.precision;
  if constexpr (requires { op.requantization; }) formula.requantization = op.requantization;
  return formula;
}

}  // namespace

absl::StatusOr<Formula> FormulaOf(const Problem& problem) {
  const Operator& op = problem.op();
  if (const auto* gemm = op.As<Gemm>()) {
    return WithAttributes(MatrixProduct(problem, "a", "b", gemm->transpose_b), *gemm);
  }
  if (const auto* gemm = op.As<QuantizedGemm>()) {
    return WithAttributes(MatrixProduct(problem, "a", "b", gemm->transpose_b), *gemm);
  }
  if (const auto* matmul = op.As<MatMul>()) {
    return WithAttributes(MatrixProduct(problem, "a", "b", matmul->transpose_b), *matmul);
  }
  if (const auto* layer = op.As<FullyConnected>()) {
    return WithAttributes(MatrixProduct(problem, "src", "weights", !layer->transpose_weights),
                          *layer);
  }
  if (const auto* conv = op.As<Conv2d>()) {
    const TensorInfo& weights = problem.tensor("weights");
    return WithAttributes({.kind = Formula::Kind::kProducts,
                           .rhs = "weights",
                           .column_axis = 0,
                           .inner_axes = conv->layout == Layout::kChannelsLast ? 1 : 2,
                           .terms = weights.dim(1) * weights.dim(2) * weights.dim(3)},
                          *conv);
  }
  if (const auto* stage = op.As<OutputStage>()) {
    return WithAttributes({.kind = Formula::Kind::kRequantize}, *stage);
  }
  if (op.As<PackLhs>() != nullptr || op.As<PackRhs>() != nullptr) return Formula();
  return Unimplemented(op.name(), ": the harness has no formula for this operator");
}

OutputRange OutputRange::Of(const Problem& problem, const Formula& formula) {
  const DataType type = problem.tensor(kOutput).dtype;
  return {.low = std::max(MinOf(type), formula.requantization.min),
          .high = std::min(MaxOf(type), formula.requantization.max)};
}

}  // namespace tessera::conformance
