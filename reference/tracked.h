// Running error analysis. A Tracked is a number in f64, with a bound on how far a kernel that takes
// the same steps in f32 can be from it.
//
// Each operation propagates its operands' errors and adds its own rounding, or the ULPs that OpenCL
// allows a built-in function. So writing a formula with this type also derives its tolerance:
//
//   const Tracked x = 1.5;
//   const Tracked y = x * Logistic(x);  // Swish.
//   // A right kernel's result is within y.error of y.value.

#ifndef TESSERA_REFERENCE_TRACKED_H_
#define TESSERA_REFERENCE_TRACKED_H_

#include <cmath>
#include <span>

namespace tessera::reference {

// Internal, both.
inline constexpr double kRounding = 0x1p-24;  // f32's unit roundoff. An ULP is one or two.
inline constexpr double kFlushed = 0x1p-126;  // A device may flush anything smaller to zero.

struct Tracked {
  Tracked() = default;
  // A constant, which kernels hold as the nearest f32.
  Tracked(double constant)  // NOLINT(google-explicit-constructor)
      : Tracked(constant, std::abs(static_cast<float>(constant) - constant)) {}
  // With a bound that you have derived. An infinity or a NaN has none.
  Tracked(double number, double bound)
      : value(number), error(!std::isfinite(number) ? 0 : (std::isnan(bound) ? HUGE_VAL : bound)) {}

  double value = 0;
  double error = 0;
};

// Adds the error of that many f32 roundings.
Tracked WithRoundings(Tracked x, double roundings);

inline Tracked operator-(Tracked x) { return {-x.value, x.error}; }
Tracked operator+(Tracked a, Tracked b);
Tracked operator-(Tracked a, Tracked b);
Tracked operator*(Tracked a, Tracked b);
Tracked operator/(Tracked a, Tracked b);
inline Tracked& operator+=(Tracked& a, Tracked b) { return a = a + b; }
inline Tracked& operator-=(Tracked& a, Tracked b) { return a = a - b; }
inline Tracked& operator*=(Tracked& a, Tracked b) { return a = a * b; }
inline Tracked& operator/=(Tracked& a, Tracked b) { return a = a / b; }

// Its bound holds in whatever order a kernel adds the terms. That of a loop with += is for the
// loop's own order.
Tracked Total(std::span<const Tracked> terms);

// NaN if any operand is.
Tracked Min(Tracked a, Tracked b);
Tracked Max(Tracked a, Tracked b);

inline Tracked Abs(Tracked x) { return {std::abs(x.value), x.error}; }
Tracked Sqrt(Tracked x);
Tracked Rsqrt(Tracked x);
Tracked Exp(Tracked x);
Tracked Log(Tracked x);
Tracked Log1p(Tracked x);
Tracked Power(Tracked x, double exponent);
Tracked Tanh(Tracked x);
Tracked Logistic(Tracked x);
Tracked Erf(Tracked x);
Tracked Sin(Tracked x);
Tracked Cos(Tracked x);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_TRACKED_H_
