// Running error analysis. An Approximate is an array of f64 values, each with a bound on how far a
// kernel that takes the same steps in f32 can be from it.
//
// Each operation propagates its operands' errors and adds its own rounding, or the ULPs that OpenCL
// allows a built-in function. So writing a formula with these types also derives its tolerance:
//
//   const Approximate x = Exact(inputs);
//   const Approximate y = x * Logistic(x);  // Swish.
//   // A right kernel's result is within y.error[i] of y.value[i].
//
// An array of one element broadcasts. Infinities and NaNs have an error of 0.

#ifndef TESSERA_REFERENCE_APPROXIMATE_H_
#define TESSERA_REFERENCE_APPROXIMATE_H_

#include <Eigen/Core>
#include <cstdint>
#include <utility>

#include "core/ops/activation.h"

namespace tessera::reference {

using Numbers = Eigen::ArrayXd;
using Indices = Eigen::Array<int64_t, Eigen::Dynamic, 1>;

inline constexpr double kRounding = 0x1p-24;  // f32's unit roundoff. An ULP is one or two.
inline constexpr double kFlushed = 0x1p-126;  // A device may flush anything smaller to zero.

struct Approximate {
  Approximate() = default;
  Approximate(Numbers values, Numbers errors)
      : value(std::move(values)), error(std::move(errors)) {}
  // A constant, which kernels hold as the nearest f32.
  Approximate(double constant);  // NOLINT(google-explicit-constructor)

  int64_t size() const { return value.size(); }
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
