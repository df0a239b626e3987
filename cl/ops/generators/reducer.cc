#include "cl/ops/generators/reducer.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numbers>

#include "cl/ops/functions.h"
#include "cl/writer/lowering.h"

namespace tessera {
namespace {

using writer::KernelWriter;
using writer::Tile;
using enum DataType;
using enum Reduce::Function;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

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
                if (IsFloat(type)) return w.lowering().Extreme(w, a, b, greatest);
                return greatest ? Max(a, b) : Min(a, b);
              },
          .finish = [=](KernelWriter&, const Tile& state) { return Cast(state, values); },
          .idempotent = true};
}

// The state is the greatest value, and the sum of the exponentials of the values less that.
Reducer LogSumExp() {
  return {
      .identity = Tile::JoinRows({Tile::Constant(kF32, -kInfinity), Tile::Constant(kF32, 0)}),
      .start =
          [](KernelWriter&, const Tile& x, const Tile&) {
            return Tile::JoinRows({x, Tile::Constant(kF32, 1, 1, x.columns())});
          },
      .combine =
          [](KernelWriter& w, const Tile& a, const Tile& b) {
            const Tile gap = Select(a.Row(0) == b.Row(0), 0.0, -Abs(a.Row(0) - b.Row(0)));
            const Tile share = w.Let("share", FastExp(w, gap, std::numbers::log2e));
            const Tile a_leads = a.Row(0) > b.Row(0);
            return Tile::JoinRows({Select(a_leads, a.Row(0), b.Row(0)),
                                   MultiplyAdd(Select(a_leads, b.Row(1), a.Row(1)), share,
                                               Select(a_leads, a.Row(1), b.Row(1)))});
          },
      .finish = [](KernelWriter&, const Tile& state) { return state.Row(0) + Log(state.Row(1)); }};
}

Tile Term(KernelWriter& w, Reduce::Function function, const Tile& x) {
  if (function == kL1) return Apply(w, Unary{Unary::Function::kAbs}, x);
  return function == kSumOfSquares || function == kL2 ? Apply(w, Unary{Unary::Function::kSquare}, x)
                                                      : x;
}

}  // namespace

Tile FastExp(KernelWriter& w, const Tile& x, const Tile& factor_over_ln2) {
  return w.lowering().Exp2(w, x * factor_over_ln2);
}

Reducer Reducer::For(Reduce::Function function, DataType values, int64_t count) {
  if (function == kMin || function == kMax) return Extremes(values, function == kMax);
  if (function == kLogSumExp) return LogSumExp();
  const DataType type = function == kMean && values == kS32 ? kS64 : values;
  const Binary step{function == kProduct ? Binary::Function::kMultiply : Binary::Function::kAdd};
  return {.identity = Tile::Constant(type, function == kProduct ? 1 : 0),
          .start = [=](KernelWriter& w, const Tile& x,
                       const Tile&) { return Term(w, function, Cast(x, type)); },
          .combine = [=](KernelWriter& w, const Tile& a,
                         const Tile& b) { return Apply(w, step, a, b); },
          .finish =
              [=](KernelWriter& w, const Tile& state) {
                if (function == kL2) return Sqrt(state);
                if (function == kLogSum) return Log(state);
                if (function != kMean) return state;
                return Cast(state / w.Scalar("set_size", type,
                                             IsFloat(type) ? count : std::max<int64_t>(count, 1)),
                            values);
              }};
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
