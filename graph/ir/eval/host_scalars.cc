#include "graph/ir/eval/host_scalars.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace tessera::graph::host {
namespace {

using enum DataType;
using UnaryFn = Unary::Function;
using BinaryFn = Binary::Function;

// Integers wrap, so their sums and products are computed as unsigned.
Scalar Wrapped(uint64_t bits) { return static_cast<int64_t>(bits); }

Scalar Power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return Wrapped(0);
  uint64_t product = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits /= 2, square *= square) {
    if (bits % 2 == 1) product *= square;
  }
  return Wrapped(product);
}

std::optional<Scalar> Divided(BinaryFn function, int64_t a, int64_t b) {
  if (b == 0) return std::nullopt;
  // Dividing the least integer by -1 would trap.
  if (b == -1) return Wrapped(function == BinaryFn::kDivide ? -static_cast<uint64_t>(a) : 0);
  if (function == BinaryFn::kDivide) return a / b;
  const int64_t rest = a % b;
  return function == BinaryFn::kModulo && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

std::optional<Scalar> ApplyToIntegers(BinaryFn function, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (function) {
    case BinaryFn::kAdd:
      return Wrapped(x + y);
    case BinaryFn::kSubtract:
      return Wrapped(x - y);
    case BinaryFn::kMultiply:
      return Wrapped(x * y);
    case BinaryFn::kDivide:
    case BinaryFn::kFmod:
    case BinaryFn::kModulo:
      return Divided(function, a, b);
    case BinaryFn::kMin:
      return std::min(a, b);
    case BinaryFn::kMax:
      return std::max(a, b);
    case BinaryFn::kPower:
      return Power(a, b);
    case BinaryFn::kAnd:
      return a & b;
    case BinaryFn::kOr:
      return a | b;
    case BinaryFn::kXor:
      return a ^ b;
    case BinaryFn::kShiftLeft:
      return Wrapped(y < 64 ? x << y : 0);
    case BinaryFn::kShiftRight:
      return a >> std::min<uint64_t>(y, 63);
    default:
      return std::nullopt;
  }
}

std::optional<Scalar> ApplyToReals(BinaryFn function, double a, double b) {
  switch (function) {
    case BinaryFn::kAdd:
      return a + b;
    case BinaryFn::kSubtract:
      return a - b;
    case BinaryFn::kMultiply:
      return a * b;
    case BinaryFn::kDivide:
      return a / b;
    case BinaryFn::kFmod:
      return std::fmod(a, b);
    case BinaryFn::kMin:
      return b < a || std::isnan(b) ? b : a;
    case BinaryFn::kMax:
      return b > a || std::isnan(b) ? b : a;
    case BinaryFn::kPower:
      return std::pow(a, b);
    default:
      return std::nullopt;
  }
}

std::optional<Scalar> ApplyToInteger(UnaryFn function, int64_t x) {
  const auto bits = static_cast<uint64_t>(x);
  switch (function) {
    case UnaryFn::kAbs:
      return Wrapped(x < 0 ? -bits : bits);
    case UnaryFn::kNegate:
      return Wrapped(-bits);
    case UnaryFn::kSign:
      return std::clamp<int64_t>(x, -1, 1);
    case UnaryFn::kSquare:
      return Wrapped(bits * bits);
    case UnaryFn::kRelu:
      return std::max<int64_t>(x, 0);
    case UnaryFn::kNot:
      return ~x;
    default:
      return std::nullopt;
  }
}

std::optional<Scalar> ApplyToReal(const Unary& op, double x) {
  const float alpha = op.alpha;
  const float beta = op.beta;
  switch (op.function) {
    case UnaryFn::kAbs:
      return std::abs(x);
    case UnaryFn::kNegate:
      return -x;
    case UnaryFn::kSign:
      return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
    case UnaryFn::kSquare:
      return x * x;
    case UnaryFn::kRelu:
      return x < 0 ? 0 : x;
    case UnaryFn::kClamp:
      return x < alpha ? alpha : x > beta ? beta : x;
    case UnaryFn::kLinear:
      return alpha * x + beta;
    case UnaryFn::kFloor:
      return std::floor(x);
    case UnaryFn::kCeil:
      return std::ceil(x);
    case UnaryFn::kRound:
      return std::nearbyint(x);
    case UnaryFn::kReciprocal:
      return 1 / x;
    case UnaryFn::kSqrt:
      return std::sqrt(x);
    case UnaryFn::kRsqrt:
      return 1 / std::sqrt(x);
    case UnaryFn::kExp:
      return std::exp(x);
    case UnaryFn::kLog:
      return std::log(x);
    case UnaryFn::kSin:
      return std::sin(x);
    case UnaryFn::kCos:
      return std::cos(x);
    case UnaryFn::kTan:
      return std::tan(x);
    default:
      return std::nullopt;
  }
}

}  // namespace

Scalar Load(const HostTensor& tensor, int64_t index) {
  if (IsFloat(tensor.dtype())) return tensor.Get(index);
  if (SizeOf(tensor.dtype()) < 8) return static_cast<int64_t>(tensor.Get(index));
  int64_t value = 0;
  std::memcpy(&value, &tensor.bytes()[index * sizeof(value)], sizeof(value));
  return value;
}

void Store(HostTensor& tensor, int64_t index, Scalar value) {
  const DataType type = tensor.dtype();
  const int64_t* integer = std::get_if<int64_t>(&value);
  if (IsFloat(type) && type != kF64) {
    tensor.Set(index, std::visit([](auto x) { return static_cast<float>(x); }, value));
  } else if (type == kBool || type == kF64) {
    tensor.Set(index, RealOf(value));
  } else if (integer == nullptr) {
    tensor.Set(index, std::trunc(RealOf(value)));
  } else {  // The low bytes come first.
    std::memcpy(&tensor.bytes()[index * SizeOf(type)], integer, SizeOf(type));
  }
}

double RealOf(Scalar value) {
  return std::visit([](auto x) { return static_cast<double>(x); }, value);
}

std::optional<Scalar> Apply(const Unary& op, Scalar x) {
  if (op.function == UnaryFn::kIdentity) return x;
  const int64_t* integer = std::get_if<int64_t>(&x);
  return integer != nullptr ? ApplyToInteger(op.function, *integer) : ApplyToReal(op, RealOf(x));
}

std::optional<Scalar> Apply(Binary::Function function, Scalar a, Scalar b) {
  if (a.index() > b.index() &&
      function == BinaryFn::kPower) {  // The sign follows the exact exponent.
    const double magnitude = std::pow(std::abs(RealOf(a)), RealOf(b));
    return std::get<int64_t>(b) % 2 == 0 ? magnitude : std::copysign(magnitude, RealOf(a));
  }
  if (a.index() != b.index()) return std::nullopt;
  const int64_t* integer = std::get_if<int64_t>(&a);
  return integer != nullptr ? ApplyToIntegers(function, *integer, std::get<int64_t>(b))
                            : ApplyToReals(function, RealOf(a), RealOf(b));
}

bool Holds(Relation::Function relation, Scalar a, Scalar b) {
  using enum Relation::Function;
  if (a < b) return relation == kLess || relation == kLessEqual || relation == kNotEqual;
  if (b < a) return relation == kGreater || relation == kGreaterEqual || relation == kNotEqual;
  if (a == b) return relation == kEqual || relation == kLessEqual || relation == kGreaterEqual;
  return relation == kNotEqual;
}

}  // namespace tessera::graph::host
