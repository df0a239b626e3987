#include "reference/approximate.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tessera::reference {
namespace {

constexpr double kUlp = 2;  // In roundings.

struct Number {
  double value = 0;
  double error = 0;
};

template <typename Function>
Approximate Map(const Approximate& a, const Approximate& b, const Function& function) {
  const auto at = [](const Approximate& x, int64_t i) {
    return x.size() == 1 ? Number{x.value[0], x.error[0]} : Number{x.value[i], x.error[i]};
  };
  const int64_t size = a.size() == 1 ? b.size() : a.size();
  Approximate result{Numbers(size), Numbers(size)};
  for (int64_t i = 0; i < size; ++i) {
    const Number number = function(at(a, i), at(b, i));
    result.value[i] = number.value;
    result.error[i] = std::isnan(number.error) ? HUGE_VAL : number.error;
    if (!std::isfinite(number.value)) result.error[i] = 0;
  }
  return result;
}

template <typename Function>
Approximate Map(const Approximate& x, const Function& function) {
  return Map(x, x, [&](Number number, Number /*same*/) { return function(number); });
}

Number AfterRoundings(Number x, double roundings) {
  const double largest = std::abs(x.value) + x.error;
  if (largest == 0 || roundings == 0) return x;
  if (std::isinf(static_cast<float>(x.value))) return {x.value * HUGE_VAL};
  return {x.value, x.error + roundings * kRounding * largest + kFlushed};
}

// A correctly rounded operation on exact operands adds no error if f32 can represent its result.
Number AfterOneStep(Number x) {
  const auto held = static_cast<float>(x.value);
  return x.error == 0 && std::isnormal(held) && held == x.value ? x : AfterRoundings(x, 1);
}

Number Between(double value, double one_end, double other_end) {
  return {value, std::max(std::abs(one_end - value), std::abs(other_end - value))};
}

// `function` is monotonic from `least` on.
template <typename Function>
Approximate Monotonic(const Approximate& x, double roundings, const Function& function,
                      double least = -HUGE_VAL) {
  return Map(x, [&](Number n) {
    const double value = function(n.value);
    if (n.error == 0) return AfterRoundings({value}, roundings);
    return AfterRoundings(
        Between(value, function(std::max(n.value - n.error, least)), function(n.value + n.error)),
        roundings);
  });
}

Number Greater(Number a, Number b) {
  if (std::isunordered(a.value, b.value)) return {a.value + b.value};
  return Between(std::max(a.value, b.value), std::max(a.value - a.error, b.value - b.error),
                 std::max(a.value + a.error, b.value + b.error));
}

Approximate Negated(const Approximate& x) { return {-x.value, x.error}; }

// Kernels raise 2 to the product of x and log2(e).
Approximate AsExponent(const Approximate& x) {
  return WithExtraError(x, 3 * kRounding * x.value.abs());
}

}  // namespace

Approximate::Approximate(double constant)
    : Approximate(Constants(Numbers::Constant(1, constant))) {}

Approximate Approximate::Part(int64_t first, int64_t count) const {
  return {value.segment(first, count), error.segment(first, count)};
}

Approximate Approximate::At(const Indices& positions) const {
  return {value(positions), error(positions)};
}

void Approximate::SetPart(int64_t first, const Approximate& part) {
  value.segment(first, part.size()) = part.value;
  error.segment(first, part.size()) = part.error;
}

Approximate Exact(Numbers values) {
  Numbers errors = Numbers::Zero(values.size());
  return {std::move(values), std::move(errors)};
}

Approximate Zeros(int64_t count) { return Exact(Numbers::Zero(count)); }

Approximate Constants(const Numbers& values) {
  return Map(Exact(values), [](Number n) {
    return Number{n.value, std::abs(static_cast<float>(n.value) - n.value)};
  });
}

Approximate WithRoundings(const Approximate& x, double roundings) {
  return Map(x, [&](Number n) { return AfterRoundings(n, roundings); });
}

Approximate Scaled(const Approximate& x, double power) {
  return {x.value * power, x.error * power};
}

Approximate WithExtraError(const Approximate& x, const Numbers& error) {
  return Map(x, Exact(error),
             [](Number n, Number more) { return Number{n.value, n.error + more.value}; });
}

Approximate operator+(const Approximate& a, const Approximate& b) {
  return Map(a, b, [](Number x, Number y) {
    return AfterOneStep({x.value + y.value, x.error + y.error});
  });
}

Approximate operator-(const Approximate& a, const Approximate& b) { return a + Negated(b); }

Approximate operator*(const Approximate& a, const Approximate& b) {
  return Map(a, b, [](Number x, Number y) {
    return AfterOneStep(
        {x.value * y.value, std::abs(x.value) * y.error + (std::abs(y.value) + y.error) * x.error});
  });
}

Approximate operator/(const Approximate& a, const Approximate& b) {
  return Map(a, b, [](Number x, Number y) {
    const double quotient = x.value / y.value;
    const double least_divisor = std::max(std::abs(y.value) - y.error, 0.0);
    return AfterRoundings({quotient, (x.error + std::abs(quotient) * y.error) / least_divisor},
                          2.5 * kUlp);
  });
}

Approximate Min(const Approximate& a, const Approximate& b) {
  return Negated(Max(Negated(a), Negated(b)));
}

Approximate Max(const Approximate& a, const Approximate& b) { return Map(a, b, Greater); }

Approximate Clamp(const Approximate& x, double low, double high) { return Min(Max(x, low), high); }

Approximate Greatest(const Approximate& x) {
  Number greatest = {-HUGE_VAL};
  for (int64_t i = 0; i < x.size(); ++i) {
    greatest = Greater(greatest, {x.value[i], x.error[i]});
    if (!std::isfinite(greatest.value)) greatest.error = 0;
  }
  return {Numbers::Constant(1, greatest.value), Numbers::Constant(1, greatest.error)};
}

Approximate Abs(const Approximate& x) { return {x.value.abs(), x.error}; }

Approximate Sqrt(const Approximate& x) {
  return Monotonic(x, 3 * kUlp, [](double v) { return std::sqrt(v); }, 0);
}

Approximate Rsqrt(const Approximate& x) {
  return Monotonic(x, 2 * kUlp, [](double v) { return 1 / std::sqrt(v); }, 0);
}

Approximate Exp(const Approximate& x) {
  return Monotonic(AsExponent(x), 3 * kUlp, [](double v) { return std::exp(v); });
}

Approximate Log(const Approximate& x) {
  return Monotonic(x, 3 * kUlp, [](double v) { return std::log(v); }, 0);
}

Approximate Log1p(const Approximate& x) {
  return Monotonic(x, 2 * kUlp, [](double v) { return std::log1p(v); }, -1);
}

Approximate Power(const Approximate& x, double exponent) {
  return Monotonic(x, 16 * kUlp, [&](double v) { return std::pow(v, exponent); }, 0);
}

Approximate Tanh(const Approximate& x) {
  return Monotonic(x, 5 * kUlp, [](double v) { return std::tanh(v); });
}

Approximate Logistic(const Approximate& x) {
  return Monotonic(AsExponent(x), 13, [](double v) { return 1 / (1 + std::exp(-v)); });
}

Approximate Activated(const Activation& activation, const Approximate& x) {
  using enum Activation::Kind;
  switch (activation.kind) {
    case kIdentity:
      break;
    case kRelu:
      return Max(x, 0);
    case kClamp:
      return Clamp(x, activation.alpha, activation.beta);
    case kLeakyRelu:
      return Max(x, 0) + double{activation.alpha} * Min(x, 0);
    case kLogistic:
      return Logistic(x);
    case kTanh:
      return Tanh(x);
    case kHardSwish:
      return x * Clamp(x + 3, 0, 6) / 6;
    case kSwish:
      return x * Logistic(x);
    case kGelu:
      return 0.5 * x * (1 + Monotonic(x / std::numbers::sqrt2, 16 * kUlp, [](double v) {
                          return std::erf(v);
                        }));
  }
  return x;
}

Decision AnyGreater(const Approximate& a, const Approximate& b) {
  const Approximate lead =
      Map(a, b, [](Number x, Number y) { return Number{x.value - y.value, x.error + y.error}; });
  const bool surely = (lead.value > lead.error).any();
  return {.holds = (lead.value > 0).any(), .doubtful = !surely && (lead.value > -lead.error).any()};
}

}  // namespace tessera::reference
