#include "cl/ops/pooling/resize_tables.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "cl/kernels/generators/grid.h"
#include "cl/kernels/long_sum.h"
#include "core/ops/pooling.h"

namespace tessera {
namespace {

using absl::StrCat;
using writer::Tile;
using enum DataType;

// What a position's distance from its floor must exceed to be rounded up.
double RoundingThreshold(Resize::Rounding rounding) {
  using enum Resize::Rounding;
  if (rounding == kFloor) return 1;
  if (rounding == kCeil) return 0;
  return rounding == kHalfDown ? 0.5 : std::nextafter(0.5f, 0.0f);
}

struct CroppedPosition {
  Tile clamped;
  Tile inside;
};

CroppedPosition Cropped(GridKernel& w, const Problem& problem, const VectorAccess& roi, int axis,
                        const Tile& output) {
  const Resize& op = *problem.op().As<Resize>();
  const TensorInfo& src = problem.tensor("src");
  const auto real = [&](const char* name, double value) {
    return w.Real(StrCat(name, axis), value);
  };
  const Tile last = real("last", static_cast<double>(src.dim(axis) - 1));
  const auto listed = std::ranges::find(
      op.crop_axes, axis, [&](int64_t entry) { return AxisIndex(entry, src.rank()); });
  const auto entry = static_cast<int>(op.crop_axes.empty() ? axis : listed - op.crop_axes.begin());
  const Tile start = w.Let("start", roi.Get({entry}));
  const Tile end = w.Let("end", roi.Get({entry + roi.info().dim(0) / 2}));
  const int64_t outputs = problem.tensor("dst").dim(axis);
  const bool scales = outputs != src.dim(axis) && outputs > 1;
  const double divisor = scales ? static_cast<double>(outputs - 1) : 1;
  const Tile steps = real("steps", divisor);
  const Tile reciprocal = real("reciprocal", 1 / divisor);
  const Tile way =
      w.Let("way", Cast(output, kF32) * (end - start) *
                       real("span", scales ? static_cast<double>(src.dim(axis) - 1) : 1));
  // Two corrections by the exact residual round the quotient correctly, which decides ties.
  Tile share = w.Let("share", way * reciprocal);
  for (int i = 0; i < 2; ++i)
    share = w.Let("share", MultiplyAdd(MultiplyAdd(-share, steps, way), reciprocal, share));
  const Tile final = w.IntScalar(StrCat("final", axis), outputs - 1);
  const Tile position =
      w.Let("position", Select(output < final, start * last + share,
                               Select(final == 0, (start + end) * 0.5, end) * last));
  return {w.Let("near", Min(Max(position, 0.0), last)), position >= 0.0 && position <= last};
}

// The filter at a distance in its own units.
Tile FilterAt(GridKernel& w, const Resize& op, const Tile& distance) {
  if (op.function == Resize::Function::kLinear) return 1.0 - Min(distance, 1.0);
  const Tile a = w.Real("cubic_a", op.cubic_a);
  const Tile d = w.Let("d", Min(distance, 2.0));
  const Tile gap = w.Let("gap", Abs(1.0 - d));
  return gap * Select(d <= 1.0, gap * (1.0 + 2.0 * d) - a * d * d, a * (2.0 - d) * (2.0 - d));
}

// Of the work-item's output. `whole` is an s32.
AxisPosition PositionOf(GridKernel& w, const Problem& problem, const AxisTaps& taps, int axis) {
  if (problem.Find("roi") == nullptr) {
    const AxisPosition exact = taps.Locate(w, w.at()[0]);
    return {w.Let("near", Cast(Clamp(exact.whole, -(1 << 30), 1 << 30), kS32)), exact.back};
  }
  const VectorAccess roi = w.Elements("roi", SlotOf(problem, "roi"));
  const Tile x = Cropped(w, problem, roi, axis, w.at()[0]).clamped;
  return {w.Let("whole", Cast(x, kS32)), w.Let("back", x - Floor(x))};
}

void WriteFilter(GridKernel& w, const Resize& op, int axis, int64_t inputs,
                 const AxisPosition& position, const TapTables& tables) {
  const VectorAccess positions = w.Output("positions", tables.positions);
  const VectorAccess weights = w.Output("weights", *tables.weights);
  const int64_t count = positions.info().dim(0);
  const bool smooths = op.Smooths(axis, inputs);
  const auto [p, q] = smooths ? op.Scale(axis, inputs) : Resize::Fraction();
  const Tile narrowing = w.Real("narrowing", static_cast<double>(p) / static_cast<double>(q));
  const Tile lead = w.IntScalar("lead", count / 2 - 1);
  const Tile last = w.IntScalar("last_input", inputs - 1);
  const auto for_each_tap = [&](const auto& body) {
    w.For("tap", {.end = w.IntScalar("taps", count)}, [&](const Tile& t) {
      const Tile element = w.Let("element", position.whole + t - lead);
      const Tile clamped = w.Let("clamped", Clamp(element, 0, last));
      const Tile weight = FilterAt(w, op, Abs(Cast(t - lead, kF32) - position.back) * narrowing);
      body(t, clamped, op.exclude_outside ? Select(clamped == element, weight, 0.0) : weight);
    });
  };
  std::optional<Tile> total;
  if (smooths || op.exclude_outside) {
    const LongSum sum(w, Tile::Constant(kF32, 0), count > kLongestCheapChain);
    for_each_tap([&](const Tile&, const Tile&, const Tile& weight) {
      sum.part() += weight;
      sum.Count(1);
    });
    total = w.Let("total", sum.Total());
  }
  const Tile repeats = w.IntScalar("repeats", weights.info().dim(1) / positions.info().dim(1));
  for_each_tap([&](const Tile& t, const Tile& element, const Tile& weight) {
    positions.Set({t, w.at()[0]}, element);
    const Tile share = w.Let("share", total ? weight / *total : weight);
    w.For("copy", {.end = repeats},
          [&](const Tile& i) { weights.Set({t, w.at()[0] * repeats + i}, share); });
  });
}

}  // namespace

TapTables AddTapTables(RecipeWriter& r, const Problem& problem, int axis, int repeats) {
  const Resize& op = *problem.op().As<Resize>();
  const int64_t inputs = problem.tensor("src").dim(axis);
  const int64_t outputs = problem.tensor("dst").dim(axis);
  const AxisTaps taps(op, axis, inputs);
  TapTables tables = {r.Scratch("positions", kS32, {taps.count(), outputs})};
  GridKernel w(r, "resize_taps", Dims{outputs});
  const AxisPosition position = PositionOf(w, problem, taps, axis);
  if (op.function == Resize::Function::kNearest) {
    const Tile up = position.back > w.Real("threshold", RoundingThreshold(op.rounding));
    w.Output("positions", tables.positions).Set({0, w.at()[0]}, position.whole + Cast(up, kS32));
  } else {
    tables.weights = r.Scratch("weights", kF32, {taps.count(), outputs * repeats});
    WriteFilter(w, op, axis, inputs, position, tables);
  }
  w.End();
  return tables;
}

void AddOutsideMarks(RecipeWriter& r, const Problem& problem) {
  const Resize& op = *problem.op().As<Resize>();
  const TensorView dst = SlotOf(problem, "dst");
  GridKernel w(r, "mark_outside", dst.info);
  const VectorAccess roi = w.Elements("roi", SlotOf(problem, "roi"));
  Tile inside = true;
  for (int axis = 0; axis < dst.info.rank(); ++axis) {
    if (op.Crops(axis)) inside = inside && Cropped(w, problem, roi, axis, w.at()[axis]).inside;
  }
  const VectorAccess marked = w.Output("dst", dst);
  w.If(!inside, [&] { marked.SetReal(w.at(), w.Real("outside", op.outside)); });
  w.End();
}

}  // namespace tessera
