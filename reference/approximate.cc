#include "reference/approximate.h"

#include <cmath>
#include <functional>
#include <numbers>

namespace tessera::reference {
namespace {

template <typename Function>
Approximate Map(const Approximate& a, const Approximate& b, const Function& function) {
  const auto at = [](const Approximate& x, int64_t i) { return x[x.size() == 1 ? 0 : i]; };
  const int64_t size = a.size() == 1 ? b.size() : a.size();
  Approximate result{Numbers(size), Numbers(size)};
  for (int64_t i = 0; i < size; ++i) {
    const Tracked number = function(at(a, i), at(b, i));
    result.value[i] = number.value;
    result.error[i] = number.error;
  }
  return result;
}

template <typename Function>
Approximate Map(const Approximate& x, const Function& function) {
  return Map(x, x, [&](Tracked number, Tracked /*same*/) { return function(number); });
}

}  // namespace

Approximate::Approximate(Tracked number)
    : Approximate(Numbers::Constant(1, number.value), Numbers::Constant(1, number.error)) {}

Approximate::Approximate(double constant) : Approximate(Tracked(constant)) {}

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
  return Map(Exact(values), [](Tracked n) { return Tracked(n.value); });
}

Approximate WithRoundings(const Approximate& x, double roundings) {
  return Map(x, [&](Tracked n) { return WithRoundings(n, roundings); });
}

Approximate Scaled(const Approximate& x, double power) {
  return {x.value * power, x.error * power};
}

Approximate WithExtraError(const Approximate& x, const Numbers& error) {
  return Map(x, Exact(error),
             [](Tracked n, Tracked more) { return Tracked(n.value, n.error + more.value); });
}

Approximate operator+(const Approximate& a, const Approximate& b) {
  return Map(a, b, std::plus<Tracked>());
}

Approximate operator-(const Approximate& a, const Approximate& b) {
  return Map(a, b, std::minus<Tracked>());
}

Approximate operator*(const Approximate& a, const Approximate& b) {
  return Map(a, b, std::multiplies<Tracked>());
}

Approximate operator/(const Approximate& a, const Approximate& b) {
  return Map(a, b, std::divides<Tracked>());
}

Approximate Min(const Approximate& a, const Approximate& b) {
  return Map(a, b, [](Tracked x, Tracked y) { return Min(x, y); });
}

Approximate Max(const Approximate& a, const Approximate& b) {
  return Map(a, b, [](Tracked x, Tracked y) { return Max(x, y); });
}

Approximate Clamp(const Approximate& x, double low, double high) { return Min(Max(x, low), high); }

Approximate Greatest(const Approximate& x) {
  Tracked greatest = -HUGE_VAL;
  for (int64_t i = 0; i < x.size(); ++i) greatest = Max(greatest, x[i]);
  return Approximate(greatest);
}

Approximate Abs(const Approximate& x) { return {x.value.abs(), x.error}; }

Approximate Sqrt(const Approximate& x) {
  return Map(x, [](Tracked n) { return Sqrt(n); });
}

Approximate Rsqrt(const Approximate& x) {
  return Map(x, [](Tracked n) { return Rsqrt(n); });
}

Approximate Exp(const Approximate& x) {
  return Map(x, [](Tracked n) { return Exp(n); });
}

Approximate Log(const Approximate& x) {
  return Map(x, [](Tracked n) { return Log(n); });
}

Approximate Log1p(const Approximate& x) {
  return Map(x, [](Tracked n) { return Log1p(n); });
}

Approximate Power(const Approximate& x, double exponent) {
  return Map(x, [&](Tracked n) { return Power(n, exponent); });
}

Approximate Tanh(const Approximate& x) {
  return Map(x, [](Tracked n) { return Tanh(n); });
}

Approximate Logistic(const Approximate& x) {
  return Map(x, [](Tracked n) { return Logistic(n); });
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
      return 0.5 * x * (1 + Map(x / std::numbers::sqrt2, Erf));
  }
  return x;
}

Decision AnyGreater(const Approximate& a, const Approximate& b) {
  const Approximate lead =
      Map(a, b, [](Tracked x, Tracked y) { return Tracked(x.value - y.value, x.error + y.error); });
  const bool surely = (lead.value > lead.error).any();
  return {.holds = (lead.value > 0).any(), .doubtful = !surely && (lead.value > -lead.error).any()};
}

}  // namespace tessera::reference
