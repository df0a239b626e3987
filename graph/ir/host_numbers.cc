#include "graph/ir/host_numbers.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace tessera::graph::host {
namespace {

using enum DataType;
using One = Unary::Function;
using Two = Binary::Function;

// Integers wrap, so their sums and products are taken without a sign.
Number Wrapped(uint64_t bits) { return static_cast<int64_t>(bits); }

Number Power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return Wrapped(0);
  uint64_t product = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits /= 2, square *= square) {
    if (bits % 2 == 1) product *= square;
  }
  return Wrapped(product);
}

std::optional<Number> Divided(Two function, int64_t a, int64_t b) {
  if (b == 0) return std::nullopt;
  // The least integer over -1 would trap.
  if (b == -1) return Wrapped(function == Two::kDivide ? -static_cast<uint64_t>(a) : 0);
  if (function == Two::kDivide) return a / b;
  const int64_t rest = a % b;
  return function == Two::kModulo && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

std::optional<Number> OfIntegers(Two function, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (function) {
    case Two::kAdd:
      return Wrapped(x + y);
    case Two::kSubtract:
      return Wrapped(x - y);
    case Two::kMultiply:
      return Wrapped(x * y);
    case Two::kDivide:
    case Two::kFmod:
    case Two::kModulo:
      return Divided(function, a, b);
    case Two::kMin:
      return std::min(a, b);
    case Two::kMax:
      return std::max(a, b);
    case Two::kPower:
      return Power(a, b);
    case Two::kAnd:
      return a & b;
    case Two::kOr:
      return a | b;
    case Two::kXor:
      return a ^ b;
    case Two::kShiftLeft:
      return Wrapped(y < 64 ? x << y : 0);
    case Two::kShiftRight:
      return a >> std::min<uint64_t>(y, 63);
    default:
      return std::nullopt;
  }
}

std::optional<Number> OfReals(Two function, double a, double b) {
  switch (function) {
    case Two::kAdd:
      return a + b;
    case Two::kSubtract:
      return a - b;
    case Two::kMultiply:
      return a * b;
    case Two::kDivide:
      return a / b;
    case Two::kFmod:
      return std::fmod(a, b);
    case Two::kMin:
      return b < a || std::isnan(b) ? b : a;
    case Two::kMax:
      return b > a || std::isnan(b) ? b : a;
    case Two::kPower:
      return std::pow(a, b);
    default:
      return std::nullopt;
  }
}

std::optional<Number> OfInteger(One function, int64_t x) {
  const auto bits = static_cast<uint64_t>(x);
  switch (function) {
    case One::kAbs:
      return Wrapped(x < 0 ? -bits : bits);
    case One::kNegate:
      return Wrapped(-bits);
    case One::kSign:
      return std::clamp<int64_t>(x, -1, 1);
    case One::kSquare:
      return Wrapped(bits * bits);
    case One::kRelu:
      return std::max<int64_t>(x, 0);
    case One::kNot:
      return ~x;
    default:
      return std::nullopt;
  }
}

std::optional<Number> OfReal(const Unary& op, double x) {
  const float alpha = op.alpha;
  const float beta = op.beta;
  switch (op.function) {
    case One::kAbs:
      return std::abs(x);
    case One::kNegate:
      return -x;
    case One::kSign:
      return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
    case One::kSquare:
      return x * x;
    case One::kRelu:
      return x < 0 ? 0 : x;
    case One::kClamp:
      return x < alpha ? alpha : x > beta ? beta : x;
    case One::kLinear:
      return alpha * x + beta;
    case One::kFloor:
      return std::floor(x);
    case One::kCeil:
      return std::ceil(x);
    case One::kRound:
      return std::nearbyint(x);
    case One::kReciprocal:
      return 1 / x;
    case One::kSqrt:
      return std::sqrt(x);
    case One::kRsqrt:
      return 1 / std::sqrt(x);
    case One::kExp:
      return std::exp(x);
    case One::kLog:
      return std::log(x);
    case One::kSin:
      return std::sin(x);
    case One::kCos:
      return std::cos(x);
    case One::kTan:
      return std::tan(x);
    default:
      return std::nullopt;
  }
}

}  // namespace

Number Load(const HostTensor& tensor, int64_t index) {
  if (IsFloat(tensor.dtype())) return tensor.Get(index);
  if (SizeOf(tensor.dtype()) < 8) return static_cast<int64_t>(tensor.Get(index));
  int64_t value = 0;
  std::memcpy(&value, &tensor.bytes()[index * sizeof(value)], sizeof(value));
  return value;
}

void Store(HostTensor& tensor, int64_t index, Number value) {
  const DataType type = tensor.dtype();
  const int64_t* integer = std::get_if<int64_t>(&value);
  if (IsFloat(type)) {
    tensor.Set(index, std::visit([](auto x) { return static_cast<float>(x); }, value));
  } else if (type == kBool) {
    tensor.Set(index, RealOf(value));
  } else if (integer == nullptr) {
    tensor.Set(index, std::trunc(RealOf(value)));
  } else {  // The low bytes come first.
    std::memcpy(&tensor.bytes()[index * SizeOf(type)], integer, SizeOf(type));
  }
}

double RealOf(Number value) {
  return std::visit([](auto x) { return static_cast<double>(x); }, value);
}

std::optional<Number> Apply(const Unary& op, Number x) {
  if (op.function == One::kIdentity) return x;
  const int64_t* integer = std::get_if<int64_t>(&x);
  return integer != nullptr ? OfInteger(op.function, *integer) : OfReal(op, RealOf(x));
}

std::optional<Number> Apply(Binary::Function function, Number a, Number b) {
  if (a.index() > b.index() && function == Two::kPower) {  // The sign follows the exact exponent.
    const double magnitude = std::pow(std::abs(RealOf(a)), RealOf(b));
    return std::get<int64_t>(b) % 2 == 0 ? magnitude : std::copysign(magnitude, RealOf(a));
  }
  if (a.index() != b.index()) return std::nullopt;
  const int64_t* integer = std::get_if<int64_t>(&a);
  return integer != nullptr ? OfIntegers(function, *integer, std::get<int64_t>(b))
                            : OfReals(function, RealOf(a), RealOf(b));
}

bool Holds(Relation::Function relation, Number a, Number b) {
  using enum Relation::Function;
  if (a < b) return relation == kLess || relation == kLessEqual || relation == kNotEqual;
  if (b < a) return relation == kGreater || relation == kGreaterEqual || relation == kNotEqual;
  if (a == b) return relation == kEqual || relation == kLessEqual || relation == kGreaterEqual;
  return relation == kNotEqual;
}

}  // namespace tessera::graph::host
