#include "cl/ops/generators/interpolate.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

#include "cl/ops/generators/grid.h"

namespace tessera {
namespace {

using absl::StrCat;
using writer::Tile;
using enum DataType;

double SourcePosition(Resize::Coordinates mode, double x, double inputs, double outputs,
                      double scale, bool scale_given) {
  switch (mode) {
    case Resize::Coordinates::kAlignCorners: {
      const double length = scale_given ? scale * inputs : outputs;
      return length == 1 ? 0 : x * (inputs - 1) / (length - 1);
    }
    case Resize::Coordinates::kAsymmetric:
      return x / scale;
    case Resize::Coordinates::kHalfPixelAhead:
      return (x + 0.5) / scale;
    default:
      return mode == Resize::Coordinates::kPytorchHalfPixel && outputs == 1
                 ? 0
                 : (x + 0.5) / scale - 0.5;
  }
}

double Nearest(Resize::Rounding rounding, double position) {
  using enum Resize::Rounding;
  if (rounding == kFloor || rounding == kHalfUp)
    return std::floor(position + (rounding == kFloor ? 0 : 0.5));
  return std::ceil(position - (rounding == kCeil ? 0 : 0.5));
}

double Weight(const Resize& op, double distance) {
  if (op.function == Resize::Function::kLinear) return 1 - distance;
  const double a = op.cubic_a;
  return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                       : (((distance - 5) * distance + 8) * distance - 4) * a;
}

// Both are [outputs, taps].
struct AxisTables {
  std::vector<double> positions;
  std::vector<double> weights;
};

AxisTables Tabulate(const Resize& op, int axis, int64_t inputs, int64_t outputs, int taps) {
  const auto n = static_cast<double>(inputs);
  const auto m = static_cast<double>(outputs);
  const double scale = op.scales.empty() ? m / n : op.scales[axis];
  AxisTables tables;
  for (int64_t x = 0; x < outputs; ++x) {
    const double centre =
        SourcePosition(op.coordinates, static_cast<double>(x), n, m, scale, !op.scales.empty());
    const double first =
        taps == 1 ? Nearest(op.rounding, centre) : std::floor(centre) - (taps == 4 ? 1 : 0);
    const bool excludes = op.exclude_outside && taps == 4;
    double total = 0;
    for (int t = 0; t < taps; ++t) {
      const double position = first + t;
      tables.positions.push_back(std::clamp(position, 0.0, n - 1));
      tables.weights.push_back(excludes && position != tables.positions.back()
                                   ? 0
                                   : Weight(op, std::abs(position - centre)));
      total += tables.weights.back();
    }
    for (int t = 1; excludes && t <= taps; ++t) tables.weights.end()[-t] /= total;
  }
  return tables;
}

}  // namespace

void AddInterpolation(RecipeWriter& r, const Resize& op, const TensorView& src_view,
                      const TensorView& dst_view, int width) {
  const int taps = 1 << static_cast<int>(op.function);
  std::vector<int> axes;
  for (int axis = 0; axis < dst_view.info.rank(); ++axis) {
    if (src_view.info.dim(axis) != dst_view.info.dim(axis) ||
        (!op.scales.empty() && op.scales[axis] != 1))
      axes.push_back(axis);
  }
  const int fastest = FastestAxis(dst_view.info);
  GridKernel w(
      r, "resize", dst_view.info,
      RunShape::Along(dst_view.info, std::ranges::count(axes, fastest) > 0 ? -1 : fastest, width));
  const Runs src = w.Input("src", src_view);
  const Runs dst = w.Output("dst", dst_view);
  std::vector<Runs> positions;
  std::vector<Runs> weights;
  for (const int axis : axes) {
    const Dims shape = {dst_view.info.dim(axis), taps};
    const AxisTables tables = Tabulate(op, axis, src_view.info.dim(axis), shape[0], taps);
    positions.push_back(
        w.Elements(StrCat("positions", axis), r.Table("positions", kS32, shape, tables.positions)));
    if (taps > 1)
      weights.push_back(
          w.Elements(StrCat("weights", axis), r.Table("weights", kF32, shape, tables.weights)));
  }
  const std::function<Tile(size_t, Coordinates)> interpolate = [&](size_t i, Coordinates from) {
    if (i == axes.size()) return src.GetReal(from);
    const Tile& x = w.at()[axes[i]];
    const auto tap = [&](const Tile& t) {
      from[axes[i]] = positions[i].Get({x, t});
      return interpolate(i + 1, from);
    };
    if (taps == 1) return tap(0);
    Tile sum = w.Var("sum", Tile::Constant(kF32, 0, 1, w.width()));
    w.For("tap", {.end = taps}, [&](const Tile& t) {
      const Tile value = tap(t);
      sum.Assign(MultiplyAdd(value, weights[i].Get({x, t}), sum));
    });
    return sum;
  };
  dst.SetReal(w.at(), interpolate(0, w.at()));
  w.End();
}

}  // namespace tessera
