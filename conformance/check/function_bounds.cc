#include "conformance/check/function_bounds.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "conformance/check/bounds.h"
#include "core/ops/elementwise.h"
#include "core/ops/expression.h"
#include "reference/function_errors.h"

namespace tessera::conformance {
namespace {

using Limits = std::numeric_limits<float>;

constexpr double kWrong = std::numeric_limits<double>::infinity();

// Of the f32 result, before it is rounded or quantized.
double Tolerance(const Operator& op, const reference::Element& expected) {
  if (const auto* binary = op.As<Binary>()) return reference::ErrorOf(*binary, expected.real);
  const auto* unary = op.As<Unary>();
  return unary == nullptr ? 0
                          : reference::ErrorOf(*unary, expected.before_activation, expected.real);
}

bool IsFlushed(const Formula& formula, double y, double tolerance) {
  return !formula.subnormals && std::abs(y) - tolerance < Limits::min();
}

double FloatShare(DataType type, double got, double y, double tolerance) {
  if (std::isnan(y) || std::isnan(got)) return std::isnan(y) && std::isnan(got) ? 0 : kWrong;
  if (y == 0 && got == 0) return std::signbit(y) == std::signbit(got) ? 0 : kWrong;
  if (got == RoundTo(type, y)) return 0;
  if (tolerance == 0) return kWrong;
  if (std::isfinite(got)) return ErrorBeforeRounding(type, got, y) / tolerance;
  return got == RoundTo(type, y + std::copysign(tolerance, y)) ? 1 : kWrong;
}

// A result within its tolerance of a tie may be quantized either way.
double QuantizedShare(const TensorInfo& dst, double got, double y, double tolerance) {
  const double scale = dst.quantization.scales[0];
  const double ideal =
      std::clamp(y / scale + dst.quantization.zero_point, static_cast<double>(MinOf(dst.dtype)),
                 static_cast<double>(MaxOf(dst.dtype)));
  return std::max(std::abs(got - ideal) - 0.5, 0.0) * scale / (tolerance + reference::UlpOf(y));
}

// The reference gives the range that an expression's result must lie in.
double RangeShare(DataType type, double got, const reference::Element& expected) {
  if (std::isinf(expected.error) || (expected.error > 0 && got == expected.value)) return 0;
  if (IsFloat(type)) return FloatShare(type, got, expected.value, expected.error);
  return got == expected.value ? 0 : std::abs(got - expected.value) / expected.error;
}

}  // namespace

double FunctionErrorShare(const Problem& problem, const Formula& formula, double got,
                          const reference::Element& expected) {
  const TensorInfo& dst = problem.tensor(kOutput);
  if (problem.op().As<Expression>() != nullptr) return RangeShare(dst.dtype, got, expected);
  const double tolerance = Tolerance(problem.op(), expected);
  if (IsFloat(dst.dtype)) {
    if (got == 0 && IsFlushed(formula, expected.real, tolerance)) return 0;
    return FloatShare(dst.dtype, got, expected.real, tolerance);
  }
  if (got == expected.value) return 0;
  const auto* binary = problem.op().As<Binary>();
  const bool exact = tolerance == 0 || (binary != nullptr && !binary->quantized);
  return exact ? kWrong : QuantizedShare(dst, got, expected.real, tolerance);
}

double TrackedErrorShare(const TensorInfo& output, const Formula& formula, double got,
                         const reference::Element& expected) {
  const double y = expected.real;
  if (!IsFloat(output.dtype)) {
    if (got == expected.value) return 0;
    // Dividing an exact result by a power of two rounds nothing, so even a tie has one answer.
    int exponent = 0;
    const bool exact = expected.error == 0 && SizeOf(output.dtype) <= 2 &&
                       std::frexp(output.quantization.scales[0], &exponent) == 0.5f;
    return std::isfinite(y) && !exact ? QuantizedShare(output, got, y, expected.error) : kWrong;
  }
  if (got == 0 && (y == 0 || IsFlushed(formula, y, expected.error))) return 0;
  return FloatShare(output.dtype, got, y, std::isfinite(y) ? expected.error : 0);
}

}  // namespace tessera::conformance
