#include "cl/kernels/generators/interpolate.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

#include "cl/kernels/generators/grid.h"

namespace tessera {
namespace {

using absl::StrCat;
using writer::Tile;
using enum DataType;

// Output x lies at (step * x + start) / unit among the inputs.
struct Line {
  int64_t step = 0;
  int64_t start = 0;
  int64_t unit = 2;  // Even, so that halves are exact.
};

Line LineOf(const Resize& op, int axis, int64_t inputs, int64_t outputs) {
  using enum Resize::Coordinates;
  const auto [p, q] = op.Scale(axis, inputs);
  if (outputs == 1 && (op.coordinates == kAlignCorners || op.coordinates == kPytorchHalfPixel))
    return {};
  if (op.coordinates == kAlignCorners) return {2 * (inputs - 1), 0, 2 * (outputs - 1)};
  if (op.coordinates == kAsymmetric) return {2 * q, 0, 2 * p};
  if (op.coordinates == kHalfPixelAhead) return {2 * q, q, 2 * p};
  if (op.coordinates == kHalfPixelSymmetric)
    return {2 * q, (inputs - 1) * p - (outputs - 1) * q, 2 * p};
  return {2 * q, q - p, 2 * p};
}

// What makes the floor of a position its nearest element.
int64_t RoundingOffset(Resize::Rounding rounding, int64_t unit) {
  using enum Resize::Rounding;
  if (rounding == kFloor) return 0;
  return rounding == kCeil ? unit - 1 : unit / 2 - (rounding == kHalfDown ? 1 : 0);
}

double Weight(const Resize& op, double distance) {
  if (op.function == Resize::Function::kLinear) return 1 - distance;
  const double a = op.cubic_a;
  return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                       : (((distance - 5) * distance + 8) * distance - 4) * a;
}

// The elements that a work-item's output reads along one axis, and their weights.
struct Taps {
  std::function<Tile(const Tile& tap)> position;
  std::function<Tile(const Tile& tap)> weight;
};

class AxisTaps {
 public:
  AxisTaps(const Resize& op, int axis, int64_t inputs, int64_t outputs)
      : op_(op),
        axis_(axis),
        inputs_(inputs),
        outputs_(outputs),
        count_(1 << static_cast<int>(op.function)),
        line_(LineOf(op, axis, inputs, outputs)) {
    if (count_ == 1) line_.start += RoundingOffset(op.rounding, line_.unit);
    behind_ = CeilDiv(std::max<int64_t>(-line_.start, 0), line_.unit);
    line_.start += behind_ * line_.unit;
  }

  Taps FromTables(RecipeWriter& r, GridKernel& w) const {
    std::vector<double> positions;
    std::vector<double> weights;
    for (int64_t x = 0; x < outputs_; ++x) {
      const int64_t units = line_.step * x + line_.start;
      const double beyond_first =
          static_cast<double>(units % line_.unit) / static_cast<double>(line_.unit) + lead();
      double total = 0;
      for (int t = 0; t < count_; ++t) {
        const int64_t position = units / line_.unit - behind_ - lead() + t;
        const int64_t clamped = std::clamp<int64_t>(position, 0, inputs_ - 1);
        positions.push_back(static_cast<double>(clamped));
        weights.push_back(
            excludes() && position != clamped ? 0 : Weight(op_, std::abs(t - beyond_first)));
        total += weights.back();
      }
      for (int t = 1; excludes() && t <= count_; ++t) weights.end()[-t] /= total;
    }
    const auto reader = [&](const char* name, DataType type, const std::vector<double>& values) {
      const VectorAccess table =
          w.Elements(StrCat(name, axis_), r.Table(name, type, {outputs_, count_}, values));
      return [table, x = w.at()[axis_]](const Tile& t) { return table.Get({x, t}); };
    };
    Taps taps = {reader("positions", kS32, positions)};
    if (count_ > 1) taps.weight = reader("weights", kF32, weights);
    return taps;
  }

  // Of a single tap, `whole` is the nearest element.
  AxisPosition Locate(GridKernel& w) const {
    const Tile unit = Integer(w, "unit", line_.unit);
    const Tile units = w.Let("units", Cast(w.at()[axis_], kS64) * Integer(w, "step", line_.step) +
                                          Integer(w, "start", line_.start));
    const Tile quotient = w.Let("quotient", units / unit);
    const Tile whole = w.Let("whole", quotient - Integer(w, "behind", behind_));
    if (count_ == 1) return {whole};
    const Tile share = w.Real(StrCat("share", axis_), 1 / static_cast<double>(line_.unit));
    const Tile rest = w.Let("rest", units - quotient * unit);
    return {whole, w.Let("back", Cast(rest, kF32) * share),
            w.Let("ahead", Cast(unit - rest, kF32) * share)};
  }

  Taps Computed(GridKernel& w) const {
    const auto [whole, back, ahead] = Locate(w);
    const Tile first = whole - lead();
    const Tile last = Integer(w, "last", inputs_ - 1);
    Taps taps = {[=](const Tile& t) { return Cast(Clamp(first + Cast(t, kS64), 0, last), kS32); }};
    if (count_ == 1) return taps;
    std::vector<Tile> weights = {ahead, back};
    if (count_ == 4) weights = CubicWeights(w, w.Real("cubic_a", op_.cubic_a), back, ahead);
    if (excludes()) {
      for (int t = 0; t < count_; ++t)
        weights[t] = w.Let("weight", Select(first + t >= 0 && first + t <= last, weights[t], 0.0));
      const Tile total = w.Let("total", RowSums(Tile::JoinColumns(weights)));
      for (Tile& weight : weights) weight = weight / total;
    }
    for (Tile& weight : weights) weight = w.Let("weight", weight);
    taps.weight = [=](const Tile& t) {
      Tile chosen = weights[0];
      for (int i = 1; i < std::ssize(weights); ++i) chosen = Select(t == i, weights[i], chosen);
      return chosen;
    };
    return taps;
  }

 private:
  bool excludes() const { return op_.exclude_outside && count_ == 4; }
  int lead() const { return count_ == 4 ? 1 : 0; }  // The taps before a position's floor.
  Tile Integer(GridKernel& w, const char* name, int64_t value) const {
    return w.Scalar(StrCat(name, axis_), kS64, value);
  }

  const Resize& op_;
  int axis_;
  int64_t inputs_;
  int64_t outputs_;
  int count_;
  Line line_;
  // The whole elements of a negative start are kept apart, so that quotients are floors.
  int64_t behind_ = 0;
};

}  // namespace

AxisPosition ExactPosition(GridKernel& w, const Resize& op, int axis, int64_t inputs) {
  return AxisTaps(op, axis, inputs, op.Length(axis, inputs)).Locate(w);
}

std::vector<Tile> CubicWeights(writer::KernelWriter& w, const Tile& a, const Tile& back,
                               const Tile& ahead) {
  const auto inner = [&](const Tile& d, const Tile& gap) {
    return w.Let("weight", gap * (gap * (1.0 + 2.0 * d) - a * d * d));
  };
  return {w.Let("weight", a * back * ahead * ahead), inner(back, ahead), inner(ahead, back),
          w.Let("weight", a * ahead * back * back)};
}

void AddInterpolation(RecipeWriter& r, const Resize& op, const TensorView& src_view,
                      const TensorView& dst_view, int width) {
  const int taps = 1 << static_cast<int>(op.function);
  std::vector<int> axes;
  for (int axis = 0; axis < dst_view.info.rank(); ++axis) {
    if (!op.Keeps(axis, src_view.info.dim(axis))) axes.push_back(axis);
  }
  const int fastest = FastestAxis(dst_view.info);
  GridKernel w(r, "resize", dst_view.info,
               VectorShape::Along(dst_view.info,
                                  std::ranges::count(axes, fastest) > 0 ? -1 : fastest, width));
  const VectorAccess src = w.Input("src", src_view);
  const VectorAccess dst = w.Output("dst", dst_view);
  std::vector<Taps> along;
  for (const int axis : axes) {
    const int64_t outputs = dst_view.info.dim(axis);
    const AxisTaps line(op, axis, src_view.info.dim(axis), outputs);
    along.push_back(outputs > Resize::kLongestTable ? line.Computed(w) : line.FromTables(r, w));
  }
  const std::function<Tile(size_t, Coordinates)> interpolate = [&](size_t i, Coordinates from) {
    if (i == axes.size()) return src.GetReal(from);
    const auto tap = [&](const Tile& t) {
      from[axes[i]] = along[i].position(t);
      return interpolate(i + 1, from);
    };
    if (taps == 1) return tap(0);
    Tile sum = w.Var("sum", Tile::Constant(kF32, 0, 1, w.width()));
    w.For("tap", {.end = taps}, [&](const Tile& t) {
      const Tile value = tap(t);
      sum.Assign(MultiplyAdd(value, along[i].weight(t), sum));
    });
    return sum;
  };
  dst.SetReal(w.at(), interpolate(0, w.at()));
  w.End();
}

}  // namespace tessera
