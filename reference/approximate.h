// Arrays of real numbers that each carry a bound on how far the same steps in f32 can be from them.
//
// Each operation passes on the errors of its operands and adds its own, so a formula written with
// these yields its own bound. An array of one element broadcasts. What is not finite has no error.

#ifndef TESSERA_REFERENCE_APPROXIMATE_H_
#define TESSERA_REFERENCE_APPROXIMATE_H_

#include <Eigen/Core>
#include <cstdint>
#include <utility>

#include "core/ops/activation.h"

namespace tessera::reference {

using Numbers = Eigen::ArrayXd;
using Indices = Eigen::Array<int64_t, Eigen::Dynamic, 1>;

inline constexpr double kRounding = 0x1p-24;  // Relative. An ULP is at most two of these.
inline constexpr double kFlushed = 0x1p-126;  // A device may take what is below this for zero.

struct Approximate {
  Approximate() = default;
  Approximate(Numbers values, Numbers errors)
      : value(std::move(values)), error(std::move(errors)) {}
  // A constant, which kernels hold as the nearest f32.
  Approximate(double constant);  // NOLINT(google-explicit-constructor)

  int64_t size() const { return value.size(); }
  Approximate Part(int64_t first, int64_t count) const;
  Approximate At(const Indices& places) const;
  void SetPart(int64_t first, const Approximate& part);

  Numbers value;
  Numbers error;
};

Approximate Exact(Numbers values);
Approximate Zeros(int64_t count);
// As the nearest f32 of each.
Approximate Constants(const Numbers& values);
// With the error of that many more roundings.
Approximate Rounded(const Approximate& x, double roundings);
// Times a power of two, which rounds nothing.
Approximate Scaled(const Approximate& x, double power);
// With that much more error.
Approximate Widened(const Approximate& x, const Numbers& error);

Approximate operator+(const Approximate& a, const Approximate& b);
Approximate operator-(const Approximate& a, const Approximate& b);
Approximate operator*(const Approximate& a, const Approximate& b);
Approximate operator/(const Approximate& a, const Approximate& b);

// NaN if any operand is.
Approximate Min(const Approximate& a, const Approximate& b);
Approximate Max(const Approximate& a, const Approximate& b);
Approximate Clamp(const Approximate& x, double low, double high);
// Of all the elements. Of none, it is minus infinity.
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

struct Decision {
  bool holds = false;
  bool doubtful = false;  // Errors could turn it the other way.
};

// Whether any element of `a` is greater than its element of `b`.
Decision AnyGreater(const Approximate& a, const Approximate& b);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_APPROXIMATE_H_
