#include "conformance/function_bounds.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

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
    case kSelu:
      return 2 * (3 + 0.5) + 0.5;
    case kCelu:
      return 2 * (2.5 + 3) + 0.5;  // A division first, whose error expm1 does not magnify.
    case kMish:
      return 2 * (3 + 2 + 0.5 + 5) + 0.5;  // The same holds for tanh of soft_relu.
    case kErf:
      return 16;
    default:
      return 0;
  }
}

// x / (1 + exp(z)), where z has four roundings that exp magnifies by z.
double GeluTanhError(double x, double y) {
  const double z = -std::sqrt(8 / std::numbers::pi) * x * (1 + 0.044715 * x * x);
  return (12 + 4 * std::max(z, 0.0)) * 0x1p-24 * std::abs(y);
}

// What a later factor makes of an inner step's underflow.
double UnderflowError(const Unary& op, double x) {
  using enum Unary::Function;
  if (!(x < 0) || std::isinf(x)) return 0;
  if (op.function == kMish || op.function == kGeluTanh) return Limits::min() * (1 - x);
  if (op.function == kSelu)
    return Limits::denorm_min() * std::abs(double{op.beta}) * (1 + 3 * std::abs(op.alpha));
  return op.function == kCelu ? 5.5 * Limits::denorm_min() * op.alpha : 0;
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
  if (const double ulps = UlpsOf(unary->function); ulps > 0)
    return ulps * UlpOf(y) + UnderflowError(*unary, x);
  if (!std::isfinite(x)) return 0;
  if (unary->function == Unary::Function::kGeluTanh)
    return GeluTanhError(x, y) + UnderflowError(*unary, x) + 2.5 * Limits::denorm_min();
  const double composed = ActivationError(unary->AsActivation().value_or(Activation()), x, y);
  return composed == 0 ? 0 : composed + Limits::denorm_min();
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
  return std::max(std::abs(got - ideal) - 0.5, 0.0) * scale / (tolerance + UlpOf(y));
}

}  // namespace

double FunctionErrorShare(const Problem& problem, const Formula& formula, double got,
                          const reference::Element& expected) {
  const TensorInfo& dst = problem.tensor(kOutput);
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
    return std::isfinite(y) ? QuantizedShare(output, got, y, expected.error) : kWrong;
  }
  if (got == 0 && (y == 0 || IsFlushed(formula, y, expected.error))) return 0;
  return FloatShare(output.dtype, got, y, std::isfinite(y) ? expected.error : 0);
}

}  // namespace tessera::conformance
