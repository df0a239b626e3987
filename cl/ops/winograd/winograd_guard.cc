#include "cl/ops/winograd/winograd_guard.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "cl/writer/divisor.h"
#include "cl/writer/sampler.h"

namespace tessera::winograd {
namespace {

using enum DataType;
using writer::Sampler;
using writer::Tile;

// The roundings in the three transforms, beside one for each channel in the product.
constexpr double kTransformRoundings = 24;

// For each input along an axis, the most that its square adds to the variance of any output's
// error.
std::vector<double> InputGains(const TransformMatrices& form) {
  std::vector<double> gains(form.input.size());
  for (const std::vector<double>& output : form.output) {
    for (size_t x = 0; x < gains.size(); ++x) {
      double gain = 0;
      for (size_t p = 0; p < output.size(); ++p) {
        for (const double tap : form.filter[p])
          gain += std::pow(output[p] * tap * form.input[p][x], 2);
      }
      gains[x] = std::max(gains[x], gain);
    }
  }
  return gains;
}

// For each point along an axis, the most by which it is multiplied in any output.
std::vector<double> PointGains(const TransformMatrices& form) {
  std::vector<double> gains(form.input.size());
  for (const std::vector<double>& output : form.output) {
    for (size_t p = 0; p < gains.size(); ++p) gains[p] = std::max(gains[p], std::abs(output[p]));
  }
  return gains;
}

// Of term(value), weighted by the gains of each value's row and column.
Tile WeightedSum(const std::vector<Tile>& values, const std::vector<double>& down,
                 const std::vector<double>& across, Tile (*term)(const Tile&)) {
  Tile sum = Tile::Constant(kF32, 0);
  for (size_t i = 0; i < down.size() * across.size(); ++i)
    sum = MultiplyAdd(term(values[i]), down[i / across.size()] * across[i % across.size()], sum);
  return sum;
}

Tile Square(const Tile& x) { return x * x; }

}  // namespace

void AppendInputGuard(const Tiling& tiling, const std::vector<Tile>& patch,
                      const std::vector<Pixel>& pixels, std::vector<Tile>& points) {
  points.push_back(
      WeightedSum(patch, InputGains(tiling.form(0)), InputGains(tiling.form(1)), &Square));
  const double infinity = std::numeric_limits<double>::infinity();
  Tile least = Tile::Constant(kF32, infinity);
  for (int i = 0; i < std::ssize(pixels); ++i) {
    Tile window = Tile::Constant(kF32, 0);
    for (int tap = 0; tap < tiling.kernel[0] * tiling.kernel[1]; ++tap) {
      const int64_t y = i / tiling.tile[1] + tap / tiling.kernel[1];
      const int64_t x = i % tiling.tile[1] + tap % tiling.kernel[1];
      window = window + Abs(patch[y * tiling.points(1) + x]);
    }
    least = Min(least, Select(pixels[i].inside, window, infinity));
  }
  points.push_back(least);
}

void AppendFilterGuard(const std::vector<Tile>& taps, std::vector<Tile>& points) {
  Tile greatest = Square(taps.front());
  Tile least = Abs(taps.front());
  for (size_t i = 1; i < taps.size(); ++i) {
    greatest = Max(greatest, Square(taps[i]));
    least = Min(least, Abs(taps[i]));
  }
  points.insert(points.end(), {greatest, least});
}

Tile IsAccurate(writer::KernelWriter& w, const convolution::Convolution& c, const Tiling& tiling,
                const std::vector<Tile>& points) {
  const auto channels = static_cast<double>(c.weights.channels());
  const double roundings = channels + kTransformRoundings;
  const Tile allowed = w.Let(
      "allowed", points.back() * w.Scalar("terms", kF32, channels * static_cast<double>(c.taps())));
  // Two bounds must hold: one for rounding errors that are random, and one for errors that all have
  // the same sign, as they can when a sum keeps growing.
  const Tile scattered =
      Sqrt(points.end()[-2]) * w.Scalar("scattered", kF32, 2 * std::sqrt(roundings));
  const Tile leaning =
      WeightedSum(points, PointGains(tiling.form(0)), PointGains(tiling.form(1)), &writer::Abs) *
      w.Scalar("leaning", kF32, roundings / 4);
  // The difference of two infinities fails, as a NaN does.
  const Tile each = w.Let("accurate", scattered - allowed <= 0.0 && leaning - allowed <= 0.0);
  Tile all = true;
  for (int i = 0; i < each.columns(); ++i) all = all && each.Column(i);
  return all;
}

void SumDirectly(writer::LaunchWriter& w, const convolution::Convolution& c, const Tile& image,
                 const std::vector<Pixel>& pixels, const Tile& channel, const Tile& sums) {
  using enum writer::Border;
  const Sampler src(w.Tensor(c.src.view, Access::kRead),
                    {.axis = c.src.channel_axis,
                     .borders = c.src.Arrange(kNone, {kConstant, kConstant}, kNone),
                     .tail = writer::Tail::kNone});
  const Sampler weights(w.Tensor(c.weights.view, Access::kRead),
                        {.axis = c.weights.channel_axis, .tail = writer::Tail::kNone});
  const int run = static_cast<int>(std::gcd(c.weights.channels(), 4));
  const Tile depth = w.IntScalar("depth", c.weights.channels());
  const Tile group = c.groups == 1
                         ? 0
                         : writer::Divisor(w, "group_outputs", c.dst.channels() / c.groups)
                               .Divide(channel)
                               .quotient;
  const auto read_at = [&](int axis, const Tile& tap) {
    std::vector<Tile> column;
    column.reserve(pixels.size());
    for (const Pixel& pixel : pixels) column.push_back(axis == 0 ? pixel.y : pixel.x);
    return w.Let("source",
                 Tile::JoinRows(column) +
                     tap * w.IntScalar(absl::StrCat("tap_step", axis), c.axes[axis].dilation) -
                     w.IntScalar(absl::StrCat("pad", axis), c.axes[axis].pad));
  };
  sums.Assign(0.0);
  w.For("tap_y", {.end = c.weights.size(0), .unroll = 1}, [&](const Tile& tap_y) {
    w.For("tap_x", {.end = c.weights.size(1), .unroll = 1}, [&](const Tile& tap_x) {
      const std::vector<Tile> at = {read_at(0, tap_y), read_at(1, tap_x)};
      w.For("input", {.end = depth, .step = run}, [&](const Tile& input) {
        const Tile filters = writer::Positions(channel, sums.columns());
        AccumulateProduct(
            sums, src.Load(c.src.Arrange(image, at, group * depth + input), run, run),
            weights.Load(c.weights.Arrange(filters, {tap_y, tap_x}, input), run, run).Transposed());
      });
    });
  });
}

}  // namespace tessera::winograd
