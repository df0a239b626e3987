#include "conformance/function_bounds.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "conformance/bounds.h"
#include "core/ops/elementwise.h"

namespace tessera::conformance {
namespace {

using Limits = std::numeric_limits<float>;

constexpr double kWrong = std::numeric_limits<double>::infinity();

double UlpOf(double y) { return std::ldexp(1.0, std::max(std::ilogb(y), -126) - 23); }

// Of f32. Those of a single built-in function are the limits of OpenCL's full profile.
double UlpsOf(Unary::Function function) {
  using enum Unary::Function;
  switch (function) {
    case kLeakyRelu:
      return 0.5;
    case kRsqrt:
      return 2;
    case kReciprocal:
      return 2.5;
    case kSqrt:
    case kExp:
    case kLog:
      return 3;
    case kSoftsign:
      return 1 + 2.5;  // A sum and a division.
    case kSin:
    case kCos:
    case kAsin:
    case kAcos:
    case kSinh:
    case kCosh:
    case kAsinh:
    case kAcosh:
      return 4;
    case kTan:
    case kAtan:
    case kAtanh:
    case kTanh:
      return 5;
    // The ULPs of an inner step count twice, as its result may lie at the start of a binade.
    case kElu:
      return 2 * 3 + 0.5;  // expm1 and a product.
    case kSoftRelu:
      return 2 * (3 + 2) + 0.5;  // exp, log1p and a sum.
    case kErf:
      return 16;
    default:
      return 0;
  }
}

// Of the f32 result, before it is rounded or quantized.
double Tolerance(const Operator& op, const reference::Element& expected) {
  const double y = expected.real;
  const double x = expected.before_activation;
  if (!std::isfinite(y)) return 0;
  if (const auto* binary = op.As<Binary>()) {
    if (binary->function == Binary::Function::kDivide) return 2.5 * UlpOf(y);
    return binary->function == Binary::Function::kPower ? 16 * UlpOf(y) : 0;
  }
  const auto* unary = op.As<Unary>();
  if (unary == nullptr) return 0;
  if (const double ulps = UlpsOf(unary->function); ulps > 0) return ulps * UlpOf(y);
  if (!std::isfinite(x)) return 0;
  const double composed = ActivationError(unary->AsActivation().value_or(Activation()), x, y);
  return composed == 0 ? 0 : composed + Limits::denorm_min();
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
  return std::max(std::abs(got - ideal) - 0.5, 0.0) * scale / (tolerance + UlpOf(y));
}

}  // namespace

double FunctionErrorShare(const Problem& problem, const Formula& formula, double got,
                          const reference::Element& expected) {
  const TensorInfo& dst = problem.tensor(kOutput);
  const double tolerance = Tolerance(problem.op(), expected);
  if (IsFloat(dst.dtype)) {
    const bool flushed = got == 0 && std::abs(expected.real) - tolerance < Limits::min();
    if (flushed && !formula.subnormals) return 0;
    return FloatShare(dst.dtype, got, expected.real, tolerance);
  }
  if (got == expected.value) return 0;
  return tolerance == 0 ? kWrong : QuantizedShare(dst, got, expected.real, tolerance);
}

}  // namespace tessera::conformance
