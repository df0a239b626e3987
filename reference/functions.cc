#include "reference/functions.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "reference/reference.h"

namespace tessera::reference {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

int BitsOf(DataType type) { return type == DataType::kBool ? 1 : 8 * SizeOf(type); }

double Narrowed(Int128 value, DataType type, bool saturate) {
  const Int128 count = Int128{1} << BitsOf(type);
  const Int128 least = IsSigned(type) ? -count / 2 : 0;
  if (saturate) return static_cast<double>(std::clamp(value, least, least + count - 1));
  return static_cast<double>(least + ((value - least) & (count - 1)));
}

Int128 ExactIntegerResult(Unary::Function function, Int128 x) {
  using enum Unary::Function;
  switch (function) {
    case kAbs:
      return x < 0 ? -x : x;
    case kNegate:
      return -x;
    case kSign:
      return std::clamp<Int128>(x, -1, 1);
    case kSquare:
      return x * x;
    case kRelu:
      return std::max<Int128>(x, 0);
    case kNot:
      return -1 - x;
    default:
      return x;
  }
}

// The low 64 bits.
Int128 PowerOf(Int128 base, Int128 exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? PowerOf(base, -exponent) : 0;
  if (exponent == 0) return 1;
  const auto root = static_cast<uint64_t>(PowerOf(base, exponent / 2));
  return root * root * static_cast<uint64_t>(exponent % 2 == 0 ? 1 : base);
}

Int128 ExactIntegerResult(Binary::Function function, Int128 a, Int128 b, int bits) {
  using enum Binary::Function;
  const int shift = b < 0 || b > bits ? bits : static_cast<int>(b);
  switch (function) {
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    case kDivide:
      return b == 0 ? 0 : a / b;
    case kMin:
      return std::min(a, b);
    case kMax:
      return std::max(a, b);
    case kSquaredDifference: {
      // Of s64, only the low 64 bits matter, and more could overflow.
      const Int128 difference = static_cast<int64_t>(a - b);
      return difference * difference;
    }
    case kPrelu:
      return a < 0 ? a * b : a;
    case kFmod:
      return b == 0 ? 0 : a % b;
    case kPower:
      return PowerOf(a, b);
    case kModulo:
      return b == 0 ? 0 : (a % b + b) % b;
    case kAnd:
      return a & b;
    case kOr:
      return a | b;
    case kXor:
      return a ^ b;
    case kShiftLeft:
      return shift == bits ? 0 : a << shift;
    case kShiftRight:
      return a >> shift;
    default:
      return 0;
  }
}

}  // namespace

double Wrapped(Int128 value, DataType type) { return Narrowed(value, type, /*saturate=*/false); }

double ApplyToReal(const Unary& op, double x) {
  using enum Unary::Function;
  const auto linear = [&] { return std::fma(op.alpha, static_cast<float>(x), op.beta); };
  const auto elu = [&] { return x < 0 ? op.alpha * std::expm1(x) : x; };
  // Past 100 the rest is far below f64's precision, and exp would soon overflow.
  const auto soft_relu = [&] { return x > 100 ? x : std::log1p(std::exp(x)); };
  switch (op.function) {
    case kAbs:
      return std::abs(x);
    case kNegate:
      return -x;
    case kSign:
      return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
    case kSquare:
      return ToF32(x * x);
    case kFloor:
      return std::floor(x);
    case kCeil:
      return std::ceil(x);
    case kRound:
      return std::nearbyint(x);
    case kReciprocal:
      return 1 / x;
    case kSqrt:
      return std::sqrt(x);
    case kRsqrt:
      return 1 / std::sqrt(x);
    case kExp:
      return std::exp(x);
    case kLog:
      return std::log(x);
    case kSin:
      return std::sin(x);
    case kCos:
      return std::cos(x);
    case kTan:
      return std::tan(x);
    case kAsin:
      return std::asin(x);
    case kAcos:
      return std::acos(x);
    case kAtan:
      return std::atan(x);
    case kSinh:
      return std::sinh(x);
    case kCosh:
      return std::cosh(x);
    case kAsinh:
      return std::asinh(x);
    case kAcosh:
      return std::acosh(x);
    case kAtanh:
      return std::atanh(x);
    case kErf:
      return std::erf(x);
    case kLinear:
      return linear();
    case kHardSigmoid:
      return std::clamp(linear(), 0.0f, 1.0f);
    case kElu:
      return elu();
    case kSoftRelu:
      return soft_relu();
    case kSelu:
      return op.beta * elu();
    case kCelu:
      return x < 0 ? op.alpha * std::expm1(x / op.alpha) : x;
    case kMish:
      return x * std::tanh(soft_relu());
    // 1 + tanh(z) is 2 / (1 + exp(-2z)), which keeps its precision in the negative tail.
    case kGeluTanh:
      return x / (1 + std::exp(-2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case kThresholdedRelu:
      return x <= op.alpha ? 0 : x;
    case kShrink:
      if (x < -op.alpha) return ToF32(x + op.beta);
      return x <= op.alpha ? 0 : ToF32(x - op.beta);
    case kSoftsign:
      return x / (1 + std::abs(x));
    default:
      return Activate(op.AsActivation().value(), x);
  }
}

double ApplyToReals(Binary::Function function, double a, double b) {
  using enum Binary::Function;
  switch (function) {
    case kAdd:
      return ToF32(a + b);
    case kSubtract:
      return ToF32(a - b);
    case kMultiply:
      return ToF32(a * b);
    case kDivide:
      return a / b;
    case kMin:
      return std::isunordered(a, b) ? kNan : std::min(a, b);
    case kMax:
      return std::isunordered(a, b) ? kNan : std::max(a, b);
    case kSquaredDifference:
      return ToF32(ToF32(a - b) * ToF32(a - b));
    case kPrelu:
      return a < 0 ? ToF32(a * b) : a;
    case kFmod:
      return std::fmod(a, b);
    case kPower: {
      // An integer exponent is computed as an f32 too, but gives the sign exactly.
      const double power = std::pow(a, b);
      return std::isnan(power) ? kNan : std::copysign(std::pow(std::abs(a), ToF32(b)), power);
    }
    default:
      return kNan;
  }
}

double ApplyToInteger(const Unary& op, DataType type, double x) {
  return Narrowed(ExactIntegerResult(op.function, static_cast<Int128>(x)), type, op.saturate);
}

double ApplyToIntegers(const Binary& op, DataType type, double a, double b) {
  return Narrowed(
      ExactIntegerResult(op.function, static_cast<Int128>(a), static_cast<Int128>(b), BitsOf(type)),
      type, op.saturate);
}

bool Holds(Relation::Function relation, double a, double b) {
  using enum Relation::Function;
  switch (relation) {
    case kEqual:
      return a == b;
    case kNotEqual:
      return a != b;
    case kLess:
      return a < b;
    case kLessEqual:
      return a <= b;
    case kGreater:
      return a > b;
    case kGreaterEqual:
      return a >= b;
  }
  return false;
}

bool Holds(const Classify& op, double x) {
  const bool infinity_chosen = x > 0 ? op.positive_infinity : op.negative_infinity;
  return (std::isnan(x) && op.nan) || (std::isinf(x) && infinity_chosen);
}

double CastNumber(double x, DataType from, DataType to, bool saturate) {
  if (to == DataType::kBool) return x != 0 ? 1 : 0;
  if (IsFloat(to)) return to == DataType::kF64 ? x : ToF32(x);
  if (std::isnan(x)) return 0;
  return Narrowed(static_cast<Int128>(std::clamp(x, -0x1p64, 0x1p64)), to,
                  saturate || IsFloat(from));
}

}  // namespace tessera::reference
