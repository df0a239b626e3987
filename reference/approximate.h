// Running error analysis on arrays: an Approximate is an array of Tracked numbers (tracked.h), and
// each operation works on every element.
//
//   const Approximate x = Exact(inputs);
//   const Approximate y = x * Logistic(x);  // Swish.
//   // A right kernel's result is within y.error[i] of y.value[i].
//
// An array of one element broadcasts.

#ifndef TESSERA_REFERENCE_APPROXIMATE_H_
#define TESSERA_REFERENCE_APPROXIMATE_H_

#include <Eigen/Core>
#include <cstdint>
#include <utility>

#include "core/ops/activation.h"
#include "reference/tracked.h"

namespace tessera::reference {

using Numbers = Eigen::ArrayXd;
using Indices = Eigen::Array<int64_t, Eigen::Dynamic, 1>;

struct Approximate {
  Approximate() = default;
  Approximate(Numbers values, Numbers errors)
      : value(std::move(values)), error(std::move(errors)) {}
  explicit Approximate(Tracked number);
  // A constant, which kernels hold as the nearest f32.
  Approximate(double constant);  // NOLINT(google-explicit-constructor)

  int64_t size() const { return value.size(); }
  Tracked operator[](int64_t i) const { return {value[i], error[i]}; }
  Approximate Part(int64_t first, int64_t count) const;
  Approximate At(const Indices& positions) const;
  void SetPart(int64_t first, const Approximate& part);

  Numbers value;
  Numbers error;
};

Approximate Exact(Numbers values);
Approximate Zeros(int64_t count);
// Constants that kernels hold as the nearest f32, which gives their error.
Approximate Constants(const Numbers& values);
// Adds the error of that many f32 roundings.
Approximate WithRoundings(const Approximate& x, double roundings);
// Multiplies by a power of two, which adds no rounding.
Approximate Scaled(const Approximate& x, double power);
Approximate WithExtraError(const Approximate& x, const Numbers& error);

Approximate operator+(const Approximate& a, const Approximate& b);
Approximate operator-(const Approximate& a, const Approximate& b);
Approximate operator*(const Approximate& a, const Approximate& b);
Approximate operator/(const Approximate& a, const Approximate& b);

// NaN if any operand is.
Approximate Min(const Approximate& a, const Approximate& b);
Approximate Max(const Approximate& a, const Approximate& b);
Approximate Clamp(const Approximate& x, double low, double high);
// The greatest element, or minus infinity if there is none.
Approximate Greatest(const Approximate& x);

Approximate Abs(const Approximate& x);
Approximate Sqrt(const Approximate& x);
Approximate Rsqrt(const Approximate& x);
Approximate Exp(const Approximate& x);
Approximate Log(const Approximate& x);
Approximate Log1p(const Approximate& x);
Approximate Power(const Approximate& x, double exponent);
Approximate Tanh(const Approximate& x);
Approximate Logistic(const Approximate& x);
Approximate Activated(const Activation& activation, const Approximate& x);

// The outcome of a comparison between approximate numbers.
struct Decision {
  bool holds = false;
  bool doubtful = false;  // Within the errors, a kernel could get the opposite outcome.
};

// Whether any element of `a` is greater than its element of `b`.
Decision AnyGreater(const Approximate& a, const Approximate& b);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_APPROXIMATE_H_
