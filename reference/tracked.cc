#include "reference/tracked.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>

#include "reference/approximate.h"
#include "reference/summation.h"

namespace tessera::reference {
namespace {

constexpr double kUlp = 2;  // In roundings.

// A correctly rounded operation on exact operands adds no error if f32 can represent its result.
Tracked AfterOneStep(Tracked x) {
  const auto held = static_cast<float>(x.value);
  return x.error == 0 && std::isnormal(held) && held == x.value ? x : WithRoundings(x, 1);
}

Tracked Between(double value, double one_end, double other_end) {
  return {value, std::max(std::abs(one_end - value), std::abs(other_end - value))};
}

// `function` is monotonic from `least` on.
template <typename Function>
Tracked Monotonic(Tracked x, double roundings, const Function& function, double least = -HUGE_VAL) {
  const double value = function(x.value);
  if (x.error == 0) return WithRoundings({value, 0}, roundings);
  return WithRoundings(
      Between(value, function(std::max(x.value - x.error, least)), function(x.value + x.error)),
      roundings);
}

// Kernels raise 2 to the product of x and log2(e).
Tracked AsExponent(Tracked x) { return {x.value, x.error + 3 * kRounding * std::abs(x.value)}; }

}  // namespace

Tracked WithRoundings(Tracked x, double roundings) {
  const double largest = std::abs(x.value) + x.error;
  if (largest == 0 || roundings == 0) return x;
  if (std::isinf(static_cast<float>(x.value))) return x.value * HUGE_VAL;
  return {x.value, x.error + roundings * kRounding * largest + kFlushed};
}

Tracked operator+(Tracked a, Tracked b) {
  return AfterOneStep({a.value + b.value, a.error + b.error});
}

Tracked operator-(Tracked a, Tracked b) { return a + -b; }

Tracked operator*(Tracked a, Tracked b) {
  return AfterOneStep(
      {a.value * b.value, std::abs(a.value) * b.error + (std::abs(b.value) + b.error) * a.error});
}

Tracked operator/(Tracked a, Tracked b) {
  const double quotient = a.value / b.value;
  const double least_divisor = std::max(std::abs(b.value) - b.error, 0.0);
  return WithRoundings({quotient, (a.error + std::abs(quotient) * b.error) / least_divisor},
                       2.5 * kUlp);
}

Tracked Total(std::span<const Tracked> terms) {
  Approximate all = Zeros(std::ssize(terms));
  for (int64_t i = 0; i < all.size(); ++i) {
    all.value[i] = terms[i].value;
    all.error[i] = terms[i].error;
  }
  return Total(OneSumOf(all))[0];
}

Tracked Min(Tracked a, Tracked b) { return -Max(-a, -b); }

Tracked Max(Tracked a, Tracked b) {
  if (std::isunordered(a.value, b.value)) return a.value + b.value;
  return Between(std::max(a.value, b.value), std::max(a.value - a.error, b.value - b.error),
                 std::max(a.value + a.error, b.value + b.error));
}

Tracked Sqrt(Tracked x) {
  return Monotonic(x, 3 * kUlp, [](double v) { return std::sqrt(v); }, 0);
}

Tracked Rsqrt(Tracked x) {
  return Monotonic(x, 2 * kUlp, [](double v) { return 1 / std::sqrt(v); }, 0);
}

Tracked Exp(Tracked x) {
  return Monotonic(AsExponent(x), 3 * kUlp, [](double v) { return std::exp(v); });
}

Tracked Log(Tracked x) {
  return Monotonic(x, 3 * kUlp, [](double v) { return std::log(v); }, 0);
}

Tracked Log1p(Tracked x) {
  return Monotonic(x, 2 * kUlp, [](double v) { return std::log1p(v); }, -1);
}

Tracked Power(Tracked x, double exponent) {
  return Monotonic(
      x, 16 * kUlp, [&](double v) { return std::pow(v, exponent); }, x.value < 0 ? -HUGE_VAL : 0);
}

Tracked Tanh(Tracked x) {
  return Monotonic(x, 5 * kUlp, [](double v) { return std::tanh(v); });
}

Tracked Logistic(Tracked x) {
  return Monotonic(AsExponent(x), 13, [](double v) { return 1 / (1 + std::exp(-v)); });
}

Tracked Erf(Tracked x) {
  return Monotonic(x, 16 * kUlp, [](double v) { return std::erf(v); });
}

// Their slope is at most 1.
Tracked Sin(Tracked x) { return WithRoundings({std::sin(x.value), x.error}, 4 * kUlp); }
Tracked Cos(Tracked x) { return WithRoundings({std::cos(x.value), x.error}, 4 * kUlp); }

}  // namespace tessera::reference
