#include "cl/kernels/generators/reducer.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numbers>
#include <vector>

#include "cl/kernels/functions.h"
#include "cl/writer/lowering.h"

namespace tessera {
namespace {

using writer::KernelWriter;
using writer::Tile;
using enum DataType;
using enum Reduce::Function;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A sum of squares outside this range is scaled back into it, however many terms it has.
constexpr double kLeastPlainSum = 0x1p-70;
constexpr double kGreatestPlainSum = 0x1p120;
constexpr double kSquaresScale = 0x1p90;

Tile EndOfRange(DataType type, bool least) {
  if (type == kF32) return Tile::Constant(type, least ? -kInfinity : kInfinity);
  if (type == kS64) return Tile::Integer(type, least ? INT64_MIN : INT64_MAX);
  return Tile::Integer(type, least ? INT32_MIN : INT32_MAX);
}

Reducer Extremes(DataType values, bool greatest) {
  const DataType type = values == kBool ? kS32 : values;
  return {.identity =
              values == kBool ? Tile::Integer(type, greatest ? 0 : 1) : EndOfRange(type, greatest),
          .start = [=](KernelWriter&, const Tile& x, const Tile&) { return Cast(x, type); },
          .combine =
              [=](KernelWriter& w, const Tile& a, const Tile& b) {
                if (IsFloat(type)) return w.lowering().MinOrMax(w, a, b, greatest);
                return greatest ? Max(a, b) : Min(a, b);
              },
          .finish = [=](KernelWriter&, const Tile& state) { return Cast(state, values); },
          .idempotent = true};
}

Tile Term(KernelWriter& w, Reduce::Function function, const Tile& x) {
  if (function == kL1) return Apply(w, Unary{Unary::Function::kAbs}, x);
  return function == kSumOfSquares ? Apply(w, Unary{Unary::Function::kSquare}, x) : x;
}

// The state is the sums of the values' upper and lower halves, neither of which can overflow.
Reducer WideMean(int64_t count) {
  constexpr int64_t kHalf = int64_t{1} << 32;
  return {.identity = Tile::Constant(kS64, 0, 2, 1),
          .start = [](KernelWriter&, const Tile& x,
                      const Tile&) { return Tile::JoinRows({x >> 32, x & (kHalf - 1)}); },
          .combine = [](KernelWriter&, const Tile& a, const Tile& b) { return a + b; },
          // Long division, whose last remainder may have the wrong sign for a truncated quotient.
          .finish =
              [=](KernelWriter& w, const Tile& state) {
                const Tile size = w.Scalar("set_size", kS64, std::max<int64_t>(count, 1));
                const Tile upper = w.Let("upper", state.Row(0) + (state.Row(1) >> 32));
                const Tile lower =
                    w.Let("lower", upper % size * kHalf + (state.Row(1) & (kHalf - 1)));
                const Tile quotient = w.Let("quotient", upper / size * kHalf + lower / size);
                const Tile rest = w.Let("rest", lower % size);
                return Select(quotient > 0 && rest < 0, quotient - 1,
                              Select(quotient < 0 && rest > 0, quotient + 1, quotient));
              }};
}

}  // namespace

Tile FastExp(KernelWriter& w, const Tile& x, const Tile& factor_over_ln2) {
  return w.lowering().Exp2(w, x * factor_over_ln2);
}

Reducer Reducer::For(Reduce::Function function, DataType values, int64_t count) {
  if (function == kMin || function == kMax) return Extremes(values, function == kMax);
  if (function == kLogSumExp) return OfExponentials(std::numbers::log2e);
  if (function == kL2) return ForLength(kF32);
  if (function == kMean && values == kS64) return WideMean(count);
  const DataType type = function == kMean && values == kS32 ? kS64 : values;
  const Binary step{function == kProduct ? Binary::Function::kMultiply : Binary::Function::kAdd};
  return {.identity = Tile::Constant(type, function == kProduct ? 1 : 0),
          .start = [=](KernelWriter& w, const Tile& x,
                       const Tile&) { return Term(w, function, Cast(x, type)); },
          .combine = [=](KernelWriter& w, const Tile& a,
                         const Tile& b) { return Apply(w, step, a, b); },
          .finish =
              [=](KernelWriter& w, const Tile& state) {
                if (function == kLogSum) return Log(state);
                if (function != kMean) return state;
                if (!IsFloat(type))
                  return Cast(state / w.Scalar("set_size", type, std::max<int64_t>(count, 1)),
                              values);
                // Correctly rounded, so that the mean of ones is 1.
                return Apply(w, Binary{Binary::Function::kDivide}, state,
                             w.Scalar("set_size", type, count).BroadcastTo(1, state.columns()));
              },
          .additive = IsFloat(type) && function != kProduct};
}

// The state is the greatest value, and the sum of the exponentials of the others less that. With
// its own term of 1 left out, a sum far below 1 is not rounded away.
Reducer Reducer::OfExponentials(const Tile& factor_over_ln2) {
  return {.identity = Tile::JoinRows({Tile::Constant(kF32, -kInfinity), Tile::Constant(kF32, 0)}),
          .start =
              [](KernelWriter&, const Tile& x, const Tile&) {
                return Tile::JoinRows({x, Tile::Constant(kF32, 0, 1, x.columns())});
              },
          .combine =
              [=](KernelWriter& w, const Tile& a, const Tile& b) {
                const Tile gap = Select(a.Row(0) == b.Row(0), 0.0, -Abs(a.Row(0) - b.Row(0)));
                const Tile share = w.Let("share", FastExp(w, gap, factor_over_ln2));
                const Tile a_leads = a.Row(0) > b.Row(0);
                return Tile::JoinRows({Select(a_leads, a.Row(0), b.Row(0)),
                                       MultiplyAdd(Select(a_leads, b.Row(1), a.Row(1)) + 1.0, share,
                                                   Select(a_leads, a.Row(1), b.Row(1)))});
              },
          .finish = [](KernelWriter&,
                       const Tile& state) { return state.Row(0) + Log1p(state.Row(1)); }};
}

Reducer Reducer::OfSums(int parts) {
  return {.identity = Tile::Constant(kF32, 0, parts, 1),
          .combine = [](KernelWriter&, const Tile& a, const Tile& b) { return a + b; },
          .additive = true};
}

Reducer Reducer::ForLength(DataType stored) {
  const SumOfSquares squares = SumOfSquares::For(stored, 0);
  Reducer reducer = OfSums(squares.parts());
  reducer.start = [=](KernelWriter& w, const Tile& x, const Tile&) { return squares.Terms(w, x); };
  reducer.finish = [=](KernelWriter& w, const Tile& state) {
    const auto [sum, scale] = squares.Pick(w, state);
    return Sqrt(sum) *
           Select(scale < 1.0, kSquaresScale, Select(scale > 1.0, 1 / kSquaresScale, scale));
  };
  return reducer;
}

SumOfSquares SumOfSquares::For(DataType stored, float epsilon) {
  return {.huge = stored != kF16, .tiny = stored != kF16 && epsilon < 0x1p10 * kLeastPlainSum};
}

Tile SumOfSquares::Terms(KernelWriter& w, const Tile& x) const {
  std::vector<Tile> values = {w.Let("term", x)};
  if (huge) {
    // CPUs are slow on results that underflow, and beside a huge sum these terms do not count.
    constexpr double kLeastScaled = 0x1p-62 * kSquaresScale;
    const Tile size = w.Let("size", Abs(values[0]));
    values.push_back(w.Let("scaled_down",
                           Select(size > kLeastScaled, size, kLeastScaled) * (1 / kSquaresScale)));
  }
  if (tiny) values.push_back(w.Let("scaled_up", values[0] * kSquaresScale));
  return Tile::JoinRows(values) * Tile::JoinRows(values);
}

SumOfSquares::Scaled SumOfSquares::Pick(KernelWriter& w, const Tile& sums) const {
  Scaled picked = {sums.Row(0), Tile::Constant(kF32, 1, 1, sums.columns())};
  const auto take = [&](const Tile& needed, int part, double scale) {
    picked = {w.Let("squares", Select(needed, sums.Row(part), picked.sum)),
              w.Let("squares_scale", Select(needed, scale, picked.scale))};
  };
  if (huge) take(sums.Row(0) > kGreatestPlainSum, 1, 1 / kSquaresScale);
  if (tiny) take(sums.Row(0) < kLeastPlainSum, parts() - 1, kSquaresScale);
  return picked;
}

// The state is a value's bits, arranged so that the greatest wins, and its position, inverted if
// the last wins. No element has the identity's position.
Reducer Reducer::ForPosition(DataType values, bool least, bool last) {
  const DataType type = values == kS64 ? kS64 : kS32;
  const auto beats = [=](const Tile& b, const Tile& a) {
    if (!IsFloat(values)) return b.Row(0) > a.Row(0);
    const Tile holder = Reinterpret(a.Row(0), kF32);
    return !(Reinterpret(b.Row(0), kF32) <= holder) && !IsNan(holder);
  };
  const Tile lowest =
      IsFloat(values) ? Reinterpret(EndOfRange(kF32, true), kS32) : EndOfRange(type, true);
  return {.identity = Tile::JoinRows({lowest, Tile::Integer(type, INT32_MAX)}),
          .start =
              [=](KernelWriter&, const Tile& x, const Tile& positions) {
                const Tile bits = IsFloat(values) ? Reinterpret(least ? -x : x, kS32)
                                                  : Cast(x, type) ^ (least ? -1 : 0);
                return Tile::JoinRows(
                    {bits, Cast(last ? ~positions : positions, type).BroadcastTo(1, x.columns())});
              },
          .combine =
              [=](KernelWriter& w, const Tile& a, const Tile& b) {
                return Select(w.Let("wins", beats(b, a) || (!beats(a, b) && b.Row(1) < a.Row(1))),
                              b, a);
              },
          // If no element beat the identity, they are all equal, and the first wins.
          .finish =
              [=](KernelWriter&, const Tile& state) {
                const Tile position = Cast(state.Row(1), kS32);
                return last ? ~position : Select(position == INT32_MAX, 0, position);
              },
          .advance =
              [=](KernelWriter& w, const Tile& a, const Tile& b) {
                return Select(w.Let("wins", last ? !beats(a, b) : beats(b, a)), b, a);
              },
          .idempotent = true};
}

}  // namespace tessera
