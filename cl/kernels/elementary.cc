#include "cl/kernels/elementary.h"

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <limits>
#include <numbers>
#include <vector>

#include "cl/writer/lowering.h"

namespace tessera {
namespace {

using writer::KernelWriter;
using writer::Tile;
using enum DataType;

// The coefficients here are minimax fits, from the highest power down.
Tile Polynomial(const Tile& x, std::initializer_list<double> coefficients) {
  Tile sum;
  for (const double coefficient : coefficients)
    sum = sum.ok() ? MultiplyAdd(sum, x, coefficient) : Tile(coefficient);
  return sum;
}

// A sum with this has the nearest integer in its low bits.
constexpr double kIntegerShift = 0x1.8p23;

// The combination of all of a tile's elements.
Tile Overall(KernelWriter& w, const Tile& x, Tile (*combine)(const Tile&, const Tile&)) {
  Tile all = x.Row(0);
  for (int row = 1; row < x.rows(); ++row) all = combine(all, x.Row(row));
  while (all.columns() > 1) {
    all = w.Let("overall", all);
    const int half = (all.columns() + 1) / 2;
    all = combine(all.Columns(0, half), all.Columns(all.columns() - half, half));
  }
  return all;
}

// An angle as a whole number of right angles, and the sine and cosine of the rest.
struct Angle {
  Tile quadrant;  // Only its two lowest bits count.
  Tile sine;
  Tile cosine;
};

// Cody and Waite's reduction, with pi / 2 in three parts. Larger angles need more, and take the
// driver's function.
Tile OfAngle(KernelWriter& w, const Tile& angle, Tile (*built_in)(const Tile&),
             const std::function<Tile(const Angle&)>& function) {
  constexpr double kLargest = 32768;
  const Tile x = w.Let("angle", angle);
  const Tile shifted = w.Let("shifted", MultiplyAdd(x, 2 / std::numbers::pi, kIntegerShift));
  const Tile turns = w.Let("turns", shifted - kIntegerShift);
  Tile rest = x;
  for (const double part : {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50})
    rest = w.Let("rest", MultiplyAdd(turns, -part, rest));
  const Tile square = w.Let("square", rest * rest);
  const Tile odd = Polynomial(square, {-0.000195104483, 0.00833212864, -0.166666538});
  const Tile even = Polynomial(square, {2.43817558e-05, -0.00138866727, 0.0416666195, -0.5, 1});
  Tile result = w.Var(
      "result", function({Reinterpret(shifted, kU32),
                          w.Let("sine", Select(x == 0.0, x, MultiplyAdd(odd * square, rest, rest))),
                          w.Let("cosine", even)}));
  w.If(Overall(w, Abs(x), writer::Max) > kLargest,
       [&] { result.Assign(Select(Abs(x) > kLargest, built_in(x), result)); });
  return result;
}

Tile SineOf(const Angle& a, const Tile& quadrant) {
  const Tile size = Select((quadrant & 1) != 0, a.cosine, a.sine);
  return Reinterpret(Reinterpret(size, kU32) ^ ((quadrant & 2) << 30), kF32);
}

// A number to about twice the precision of f32.
struct Pair {
  Tile high;
  Tile low;
};

// Of a positive number. With m near 1, log2 m is an odd series in s = (m - 1) / (m + 1).
Pair Log2(KernelWriter& w, const Tile& x) {
  constexpr int kRootOfHalf = 0x3f3504f3;
  constexpr double kSlope = 0x1.715476p+1;  // With the next, 2 / ln 2.
  constexpr double kSlopeRest = 3.85192598e-08;
  const Tile tiny = w.Let("tiny", x < 0x1p-126);
  const Tile bits = w.Let("bits", Reinterpret(Select(tiny, x * 0x1p24, x), kS32) - kRootOfHalf);
  const Tile whole = w.Let("whole", Cast(bits >> 23, kF32) - Select(tiny, 24.0, 0.0));
  const Tile f = w.Let("fraction", Reinterpret((bits & 0x7fffff) + kRootOfHalf, kF32) - 1.0);
  const Tile reciprocal = w.Let("reciprocal", 1.0 / (f + 2.0));
  const Tile s = w.Let("s", f * reciprocal);
  const Tile s_rest = w.Let("s_rest", MultiplyAdd(-s, f, MultiplyAdd(s, -2.0, f)) * reciprocal);
  const Tile square = w.Let("square", s * s);
  const Tile series = w.Let(
      "series", Polynomial(square, {0.340262115, 0.411704183, 0.577082872, 0.961796701}) * square);
  const Tile rough = w.Let("rough", MultiplyAdd(s, kSlope, whole));
  const Tile small = MultiplyAdd(series + kSlopeRest, s, MultiplyAdd(series, 3.0, kSlope) * s_rest);
  const Tile rest = w.Let("rest", MultiplyAdd(s, kSlope, whole - rough) + small);
  const Tile high = w.Let("high", rough + rest);
  return {high, w.Let("low", rest - (high - rough))};
}

// Of a base that is not negative.
Tile PowerOfSize(KernelWriter& w, const Tile& x, const Tile& y) {
  constexpr double kEndless = std::numeric_limits<double>::infinity();
  constexpr double kReach = 160;  // 2 to a greater power overflows, or underflows.
  const Pair log = Log2(w, x);
  const Tile power =
      w.Let("power", y * Select(x == 0.0, -kEndless, Select(x < kEndless, log.high, x)));
  const Tile rest = MultiplyAdd(y, log.low, MultiplyAdd(y, log.high, -power));
  const Tile near = w.Let("near", Clamp(power, -kReach, kReach));
  const Tile shifted = w.Let("shifted", near + kIntegerShift);
  const Tile fraction = near - (shifted - kIntegerShift) + Select(near == power, rest, 0.0);
  // In two factors, as the whole might not be a normal number.
  const Tile whole = w.Let("whole", Reinterpret(shifted, kU32) + (254 - 0x4b400000 + 0x100000000));
  const Tile half = w.Let("half", whole >> 1);
  const Tile size = w.lowering().Exp2(w, w.Let("fraction", fraction)) *
                    Reinterpret(half << 23, kF32) * Reinterpret((whole - half) << 23, kF32);
  return w.Let("size", Select(x == 1.0 || y == 0.0, 1.0, Select(IsNan(power), power, size)));
}

}  // namespace

Tile Sine(KernelWriter& w, const Tile& x) {
  return OfAngle(w, x, writer::Sin, [](const Angle& a) { return SineOf(a, a.quadrant); });
}

Tile Cosine(KernelWriter& w, const Tile& x) {
  return OfAngle(w, x, writer::Cos,
                 [&](const Angle& a) { return SineOf(a, w.Let("quadrant", a.quadrant + 1)); });
}

// A device's division may be 2.5 ULPs off, which its residual corrects.
Tile Tangent(KernelWriter& w, const Tile& x) {
  return OfAngle(w, x, writer::Tan, [&](const Angle& a) {
    const Tile turned = w.Let("turned", (a.quadrant & 1) != 0);
    const Tile top = w.Let("top", Select(turned, -a.cosine, a.sine));
    const Tile bottom = w.Let("bottom", Select(turned, a.sine, a.cosine));
    const Tile reciprocal = w.Let("reciprocal", 1.0 / bottom);
    const Tile rough = w.Let("rough", top * reciprocal);
    return MultiplyAdd(-MultiplyAdd(rough, bottom, -top), reciprocal, rough);
  });
}

// Past 0.75 the polynomial is log2(1 - erf), and past 4 the result rounds to 1.
Tile ErrorFunction(KernelWriter& w, const Tile& argument) {
  const Tile x = w.Let("argument", argument);
  const Tile size = w.Let("size", Abs(x));
  const Tile near =
      size * Polynomial(w.Let("square", x * x),
                        {0.00415881164, -0.0263602324, 0.11273735, -0.376119286, 1.12837911});
  const Tile tail = w.lowering().Exp2(
      w, Polynomial(w.Let("clamped", Min(size, 4.0)), {-0.00203448301, 0.0241735727, -0.136332065,
                                                       -0.932002723, -1.62074482, -0.00147663709}));
  const Tile sign = Reinterpret(x, kU32) & 0x80000000;
  return Reinterpret(Reinterpret(Select(size > 0.75, 1.0 - tail, near), kU32) | sign, kF32);
}

Tile Power(KernelWriter& w, const Tile& base, const Tile& exponent) {
  const int rows = std::max(base.rows(), exponent.rows());
  const int columns = std::max(base.columns(), exponent.columns());
  const Tile x = w.Let("base", base).BroadcastTo(rows, columns);
  const Tile y = w.Let("exponent", exponent);
  Tile result = w.Var("result", x * x);
  w.If(Overall(w, Reinterpret(y, kS32) ^ 0x40000000, writer::operator|) != 0, [&] {
    const Tile size = PowerOfSize(w, w.Let("magnitude", Abs(x)), y);
    const Tile integral = w.Let("integral", Truncate(y) == y);
    const Tile odd = integral && Truncate(y * 0.5) != y * 0.5;
    const Tile undefined =
        !integral && x < 0.0 && x >= double{std::numeric_limits<float>::lowest()};
    result.Assign(Select(y == 2.0, result,
                         Select(undefined, std::numeric_limits<double>::quiet_NaN(),
                                Select(odd && Reinterpret(x, kS32) < 0, -size, size))));
  });
  return result;
}

}  // namespace tessera
