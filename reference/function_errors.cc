#include "reference/function_errors.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace tessera::reference {
namespace {

using Limits = std::numeric_limits<float>;

// The greatest relative error of one rounding to nearest.
constexpr double kF32Unit = 0x1p-24;

// The tolerance in ULPs of f32. For a single built-in function, it is the limit of OpenCL's full
// profile.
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

// The error when an inner step underflows and a later factor magnifies that.
double UnderflowError(const Unary& op, double x) {
  using enum Unary::Function;
  if (!(x < 0) || std::isinf(x)) return 0;
  if (op.function == kMish || op.function == kGeluTanh) return Limits::min() * (1 - x);
  if (op.function == kSelu)
    return Limits::denorm_min() * std::abs(double{op.beta}) * (1 + 3 * std::abs(op.alpha));
  return op.function == kCelu ? 5.5 * Limits::denorm_min() * op.alpha : 0;
}

}  // namespace

double UlpOf(double y) { return std::ldexp(1.0, std::max(std::ilogb(y), -126) - 23); }

double ErrorOf(const Unary& op, double x, double y) {
  if (!std::isfinite(y)) return 0;
  if (const double ulps = UlpsOf(op.function); ulps > 0)
    return ulps * UlpOf(y) + UnderflowError(op, x);
  if (!std::isfinite(x)) return 0;
  if (op.function == Unary::Function::kGeluTanh)
    return GeluTanhError(x, y) + UnderflowError(op, x) + 2.5 * Limits::denorm_min();
  const double composed = ActivationError(op.AsActivation().value_or(Activation()), x, y);
  return composed == 0 ? 0 : composed + Limits::denorm_min();
}

double ErrorOf(const Binary& op, double y) {
  if (!std::isfinite(y)) return 0;
  if (op.function == Binary::Function::kDivide) return 2.5 * UlpOf(y);
  return op.function == Binary::Function::kPower ? 16 * UlpOf(y) : 0;
}

double ActivationError(const Activation& activation, double x, double y) {
  // A device may flush f32 subnormals, and exp may overflow where the result is about as small.
  const double underflow = std::numeric_limits<float>::min() * (1 + std::abs(x));
  using enum Activation::Kind;
  switch (activation.kind) {
    case kIdentity:
    case kRelu:
    case kClamp:
      return 0;
    case kLeakyRelu:
      return x < 0 ? kF32Unit * std::abs(y) : 0;
    case kTanh:
      return 10 * kF32Unit * std::abs(y);
    case kLogistic:
    case kSwish:
      return 13 * kF32Unit * std::abs(y) + underflow;
    case kHardSwish:
      return 7 * kF32Unit * std::abs(x);
    case kGelu:
      return 12 * kF32Unit * std::abs(x);
  }
  return 0;
}

}  // namespace tessera::reference
