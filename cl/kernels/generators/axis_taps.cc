#include "cl/kernels/generators/axis_taps.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace tessera {
namespace {

using absl::StrCat;
using writer::Tile;
using enum DataType;

// What makes the floor of a position its nearest element.
int64_t RoundingOffset(Resize::Rounding rounding, int64_t unit) {
  using enum Resize::Rounding;
  if (rounding == kFloor) return 0;
  return rounding == kCeil ? unit - 1 : unit / 2 - (rounding == kHalfDown ? 1 : 0);
}

double FilterWeight(const Resize& op, double distance) {
  if (op.function == Resize::Function::kLinear) return std::max(1 - distance, 0.0);
  if (distance >= 2) return 0;
  const double a = op.cubic_a;
  return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                       : (((distance - 5) * distance + 8) * distance - 4) * a;
}

// Loads or computes each tap's row once.
std::function<Tile(const Tile&)> Held(GridKernel& w, const char* name, int64_t count,
                                      const std::function<Tile(const Tile&)>& row) {
  std::vector<Tile> rows(count);
  for (int t = 0; t < count; ++t) rows[t] = w.Let(name, row(t));
  return [rows](const Tile& t) { return Nth(rows, t); };
}

}  // namespace

AxisTaps::AxisTaps(const Resize& op, int axis, int64_t inputs, TableMaker tables)
    : op_(op),
      axis_(axis),
      inputs_(inputs),
      outputs_(op.Length(axis, inputs)),
      smooths_(op.Smooths(axis, inputs)),
      tables_(std::move(tables)),
      line_(ExactLine()) {
  if (op.function == Resize::Function::kNearest) {
    line_.start += RoundingOffset(op.rounding, line_.unit);
  } else {
    const auto [p, q] = smooths_ ? op.Scale(axis, inputs) : Resize::Fraction();
    count_ = 2 * CeilDiv((op.function == Resize::Function::kLinear ? 1 : 2) * q, p);
  }
  behind_ = CeilDiv(std::max<int64_t>(-line_.start, 0), line_.unit);
  line_.start += behind_ * line_.unit;
}

AxisTaps::Line AxisTaps::ExactLine() const {
  using enum Resize::Coordinates;
  const auto [p, q] = op_.Scale(axis_, inputs_);
  if (outputs_ == 1 && (op_.coordinates == kAlignCorners || op_.coordinates == kPytorchHalfPixel))
    return {};
  if (op_.coordinates == kAlignCorners) return {2 * (inputs_ - 1), 0, 2 * (outputs_ - 1)};
  if (op_.coordinates == kAsymmetric) return {2 * q, 0, 2 * p};
  if (op_.coordinates == kHalfPixelAhead) return {2 * q, q, 2 * p};
  if (op_.coordinates == kHalfPixelSymmetric)
    return {2 * q, (inputs_ - 1) * p - (outputs_ - 1) * q, 2 * p};
  return {2 * q, q - p, 2 * p};
}

Taps AxisTaps::Of(RecipeWriter& r, GridKernel& w, const OutputRun& run) const {
  Taps taps = tabulated()
                  ? FromTables(w, tables_ ? tables_(run.repeats) : HostTables(r, run.repeats), run)
                  : Computed(w, run.first);
  if (smooths_) return taps;
  taps.positions = Held(w, "position", count_, taps.positions);
  if (taps.weights) taps.weights = Held(w, "weight", count_, taps.weights);
  return taps;
}

TapTables AxisTaps::HostTables(RecipeWriter& r, int repeats) const {
  const auto [p, q] = smooths_ ? op_.Scale(axis_, inputs_) : Resize::Fraction();
  const double narrowing = static_cast<double>(p) / static_cast<double>(q);
  // Clamping does the same for a plain linear filter.
  const bool excludes = op_.exclude_outside && (smooths_ || count_ == 4);
  const int64_t lead = (count_ - 1) / 2;  // The taps before a position's floor.
  std::vector<double> positions(count_ * outputs_);
  std::vector<double> weights(count_ * outputs_ * repeats);
  std::vector<double> filter(count_);
  for (int64_t x = 0; x < outputs_; ++x) {
    const int64_t units = line_.step * x + line_.start;
    const double back = static_cast<double>(units % line_.unit) / static_cast<double>(line_.unit);
    double total = 0;
    for (int64_t t = 0; t < count_; ++t) {
      const int64_t position = units / line_.unit - behind_ - lead + t;
      const int64_t clamped = std::clamp<int64_t>(position, 0, inputs_ - 1);
      positions[t * outputs_ + x] = static_cast<double>(clamped);
      const double distance = std::abs(static_cast<double>(t - lead) - back) * narrowing;
      total += filter[t] = excludes && position != clamped ? 0 : FilterWeight(op_, distance);
    }
    for (int64_t t = 0; t < count_; ++t) {
      std::fill_n(weights.begin() + (t * outputs_ + x) * repeats, repeats,
                  excludes || smooths_ ? filter[t] / total : filter[t]);
    }
  }
  TapTables tables = {r.Table("positions", kS32, {count_, outputs_}, positions)};
  if (count_ > 1) tables.weights = r.Table("weights", kF32, {count_, outputs_ * repeats}, weights);
  return tables;
}

Taps AxisTaps::FromTables(GridKernel& w, const TapTables& tables, const OutputRun& run) const {
  const auto reader = [&](const char* name, const TensorView& view, int repeats) {
    const VectorAccess table(w, StrCat(name, axis_, "_by", run.repeats),
                             run.aligned ? view : WithoutAlignment(view), Access::kRead,
                             {1, run.length * repeats});
    return [table, x = run.first * repeats](const Tile& t) { return table.Get({t, x}); };
  };
  Taps taps = {smooths_ ? w.IntScalar(StrCat("taps", axis_), count_) : count_,
               reader("positions", tables.positions, 1)};
  if (tables.weights) taps.weights = reader("weights", *tables.weights, run.repeats);
  return taps;
}

AxisPosition AxisTaps::Locate(GridKernel& w, const Tile& output) const {
  const Tile unit = Integer(w, "unit", line_.unit);
  const Tile units = w.Let("units", Cast(output, kS64) * Integer(w, "step", line_.step) +
                                        Integer(w, "start", line_.start));
  const Tile quotient = w.Let("quotient", units / unit);
  const Tile whole = w.Let("whole", quotient - Integer(w, "behind", behind_));
  if (count_ == 1) return {whole};
  const Tile share = w.Real(StrCat("share", axis_), 1 / static_cast<double>(line_.unit));
  const Tile rest = w.Let("rest", units - quotient * unit);
  return {whole, w.Let("back", Cast(rest, kF32) * share),
          w.Let("ahead", Cast(unit - rest, kF32) * share)};
}

Taps AxisTaps::Computed(GridKernel& w, const Tile& output) const {
  const auto [whole, back, ahead] = Locate(w, output);
  const Tile first = whole - (count_ - 1) / 2;
  const Tile last = Integer(w, "last", inputs_ - 1);
  Taps taps = {count_,
               [=](const Tile& t) { return Cast(Clamp(first + Cast(t, kS64), 0, last), kS32); }};
  if (count_ == 1) return taps;
  std::vector<Tile> weights = {ahead, back};
  if (count_ == 4) weights = CubicWeights(w, w.Real("cubic_a", op_.cubic_a), back, ahead);
  if (count_ == 4 && op_.exclude_outside) {
    for (int t = 0; t < count_; ++t)
      weights[t] = w.Let("weight", Select(first + t >= 0 && first + t <= last, weights[t], 0.0));
    const Tile total = w.Let("total", RowSums(Tile::JoinColumns(weights)));
    for (Tile& weight : weights) weight = weight / total;
  }
  taps.weights = [weights](const Tile& t) { return Nth(weights, t); };
  return taps;
}

Tile AxisTaps::Integer(GridKernel& w, const char* name, int64_t value) const {
  return w.Scalar(StrCat(name, axis_), kS64, value);
}

std::vector<Tile> CubicWeights(writer::KernelWriter& w, const Tile& a, const Tile& back,
                               const Tile& ahead) {
  const auto inner = [&](const Tile& d, const Tile& gap) {
    return w.Let("weight", gap * (gap * (1.0 + 2.0 * d) - a * d * d));
  };
  return {w.Let("weight", a * back * ahead * ahead), inner(back, ahead), inner(ahead, back),
          w.Let("weight", a * ahead * back * back)};
}

Tile Nth(const std::vector<Tile>& values, const Tile& n) {
  if (const std::optional<int64_t> known = n.AsInteger()) return values[*known];
  Tile chosen = values[0];
  for (int i = 1; i < std::ssize(values); ++i) chosen = Select(n == i, values[i], chosen);
  return chosen;
}

TensorView WithoutAlignment(TensorView view) {
  view.info.base_alignment = SizeOf(view.info.dtype);
  return view;
}

}  // namespace tessera
