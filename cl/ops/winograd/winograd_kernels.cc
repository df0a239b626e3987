#include "cl/ops/winograd/winograd_kernels.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <string>

#include "cl/ops/winograd/winograd_guard.h"
#include "cl/writer/divisor.h"
#include "cl/writer/sampler.h"

namespace tessera::winograd {
namespace {

using convolution::Operand;
using writer::Divisor;
using writer::KernelWriter;
using writer::LaunchWriter;
using writer::Sampler;
using writer::Tile;

constexpr int kThreads = 128;
// More would leave a GPU too few work-items in flight, or spill registers.
constexpr int kValuesPerWorkItem = 72;

// Short binary fractions keep two of the three matrices exact. F(4, 3) has under half the error
// with these five that it has with the usual 0, 1, -1, 2 and -2.
std::vector<double> FinitePoints(int64_t count) {
  if (count == 5) return {0, 0.625, -0.625, 1.5, -1.5};
  return {0, 1, -1, 2, -2, 0.5, -0.5};
}

// 1, x, x^2, ... times `factor`.
std::vector<double> Powers(double x, int64_t count, double factor) {
  std::vector<double> powers(count, factor);
  for (int64_t i = 1; i < count; ++i) powers[i] = powers[i - 1] * x;
  return powers;
}

// Lowest coefficient first. There must be room for one more.
void MultiplyByRoot(std::vector<double>& polynomial, double root) {
  for (size_t i = polynomial.size(); i-- > 0;) {
    polynomial[i] = (i > 0 ? polynomial[i - 1] : 0) - root * polynomial[i];
  }
}

// matrix * values, where each of the values is a row of channels.
std::vector<Tile> Multiply(KernelWriter& w, const Matrix& matrix, const std::vector<Tile>& values) {
  std::vector<Tile> results;
  for (const std::vector<double>& row : matrix) {
    std::optional<Tile> sum;
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i] == 0) continue;
      if (!sum) {
        sum = row[i] == 1 ? values[i] : values[i] * row[i];
      } else if (std::abs(row[i]) == 1) {
        sum = row[i] == 1 ? *sum + values[i] : *sum - values[i];
      } else {
        sum = MultiplyAdd(values[i], row[i], *sum);
      }
    }
    results.push_back(w.Let("sum", *sum));
  }
  return results;
}

// down * patch * transpose(across), row by row. The patch's values are appended to `values`.
std::vector<Tile> Transform(KernelWriter& w, const Matrix& down, const Matrix& across,
                            const std::function<Tile(int y, int x)>& patch,
                            std::vector<Tile>& values) {
  std::vector<std::vector<Tile>> columns(across.size());
  for (int y = 0; y < std::ssize(down[0]); ++y) {
    std::vector<Tile> row;
    for (int x = 0; x < std::ssize(across[0]); ++x) row.push_back(w.Let("value", patch(y, x)));
    values.insert(values.end(), row.begin(), row.end());
    row = Multiply(w, across, row);
    for (size_t x = 0; x < row.size(); ++x) columns[x].push_back(row[x]);
  }
  std::vector<Tile> results(down.size() * across.size());
  for (size_t x = 0; x < columns.size(); ++x) {
    const std::vector<Tile> column = Multiply(w, down, columns[x]);
    for (size_t y = 0; y < column.size(); ++y) results[y * columns.size() + x] = column[y];
  }
  return results;
}

// A work-item's share of the transformed tensor, [points, tiles, channels].
struct Share {
  // Neighbouring work-items take neighbouring channels. With `across_tiles` only a few do, enough
  // for whole sectors of the transformed tensor, and then they go on to the next tile.
  Share(LaunchWriter& w, const TensorInfo& transformed, const Tiling& tiling, bool across_tiles,
        int64_t groups = 1) {
    const int64_t channels = transformed.dim(2);
    width = transformed.stride(2) == 1 ? static_cast<int>(std::gcd(channels / groups, 4)) : 1;
    while (width * transformed.dim(0) > kValuesPerWorkItem) width /= 2;
    work_items = transformed.dim(1) * (channels / width);
    const auto beside = static_cast<int>(across_tiles ? std::gcd(channels / width, 4) : 1);
    const Tile item = w.WindowCoordinate(0);
    const auto [slow, fast] =
        Divisor(w, "neighbours", across_tiles ? transformed.dim(1) : channels / width)
            .Divide(writer::Quotient(item, beside));
    tile = across_tiles ? fast : slow;
    channel = w.Let(
        "channel", (across_tiles ? slow * beside + writer::Remainder(item, beside) : fast) * width);
    const auto [band, x] = Divisor(w, "tiles_across", tiling.count(1)).Divide(tile);
    const auto [n, y] = Divisor(w, "tiles_down", tiling.count(0)).Divide(band);
    image = n;
    Locate(w, tiling, 0, y);
    Locate(w, tiling, 1, x);
  }

  void Locate(LaunchWriter& w, const Tiling& tiling, int axis, const Tile& place) {
    const int64_t dilation = tiling.dilation[axis];
    const std::string name = absl::StrCat("dilation", axis);
    const auto [block, phase] =
        dilation == 1 ? Divisor::Result{place, 0} : Divisor(w, name, dilation).Divide(place);
    step[axis] = dilation == 1 ? 1 : w.IntScalar(name + "_step", dilation);
    corner[axis] = w.Let("corner", block * step[axis] * tiling.tile[axis] + phase);
  }

  // The tile's pixels in the output, row by row.
  std::vector<Pixel> Pixels(LaunchWriter& w, const Tiling& tiling) const {
    const Tile height = w.IntScalar("height", tiling.size[0]);
    const Tile across = w.IntScalar("width", tiling.size[1]);
    std::vector<Pixel> pixels;
    for (int i = 0; i < tiling.tile[0] * tiling.tile[1]; ++i) {
      const Tile y = w.Let("y", corner[0] + step[0] * (i / tiling.tile[1]));
      const Tile x = w.Let("x", corner[1] + step[1] * (i % tiling.tile[1]));
      pixels.push_back({y, x, y < height && x < across, (image * height + y) * across + x});
    }
    return pixels;
  }

  absl::StatusOr<Launch> Finish(LaunchWriter& w) const {
    return w.FinishLaunch(Window::Of({work_items}), {{kThreads, 1, 1}});
  }

  int width = 1;  // In channels, of which it is a divisor.
  int64_t work_items = 0;
  Tile tile;
  Tile channel;
  Tile image;
  std::array<Tile, 2> corner;  // The tile's first pixel in the output.
  std::array<Tile, 2> step;    // Between its pixels.
};

Sampler Channels(LaunchWriter& w, const TensorView& view, int axis, Access access) {
  return Sampler(w.Tensor(view, access), {.axis = axis, .tail = writer::Tail::kNone});
}

void StorePoints(LaunchWriter& w, const TensorView& to, const Share& share,
                 const std::vector<Tile>& points) {
  const Tile each = writer::Positions(0, static_cast<int>(points.size()));
  Channels(w, to, 2, Access::kWrite)
      .Store({each, share.tile, share.channel}, Tile::JoinRows(points), share.width);
}

}  // namespace

// Row p of `input` is the product of x - q over the finite points q other than p. Dividing it by
// its value at p gives Lagrange's polynomial, and `filter` takes that divisor.
TransformMatrices::TransformMatrices(int64_t tile, int64_t kernel) : output(tile) {
  const int64_t infinity = tile + kernel - 2;
  const std::vector<double> points = FinitePoints(infinity);
  for (int64_t p = 0; p <= infinity; ++p) {
    std::vector<double>& polynomial = input.emplace_back(Powers(0, infinity + 1, 1));
    double divisor = 1;
    for (int64_t q = 0; q < infinity; ++q) {
      if (q == p) continue;
      MultiplyByRoot(polynomial, points[q]);
      if (p != infinity) divisor *= points[p] - points[q];
    }
    const auto values = [&](int64_t count, double factor) {
      std::vector<double> powers = Powers(p == infinity ? 0 : points[p], count, factor);
      if (p == infinity) std::ranges::reverse(powers);
      return powers;
    };
    filter.push_back(values(kernel, 1 / divisor));
    for (int64_t i = 0; i < tile; ++i) output[i].push_back(values(tile, 1)[i]);
  }
}

int64_t Tiling::count(int axis) const {
  const int64_t block = tile[axis] * dilation[axis];
  return size[axis] / block * dilation[axis] + std::min(size[axis] % block, dilation[axis]);
}

absl::StatusOr<Launch> WriteInput(const writer::Lowering& lowering, const Tiling& tiling,
                                  const Pair& pad, const Operand& src, const TensorView& to) {
  LaunchWriter w("winograd_input", lowering);
  const bool planar =
      src.info().stride(src.channel_axis) > src.info().stride(src.first_spatial_axis + 1);
  const Share share(w, to.info, tiling, planar);
  // Loads are clamped and then masked, as without branches they can all be in flight at once.
  std::array<std::vector<Tile>, 2> nearest;
  std::array<std::vector<Tile>, 2> inside;
  for (int axis = 0; axis < 2; ++axis) {
    const Tile before = w.IntScalar(absl::StrCat("pad", axis), pad[axis]);
    const Tile last = w.IntScalar(absl::StrCat("last", axis), src.size(axis) - 1);
    const Tile first = w.Let("first", share.corner[axis] - before);
    for (int i = 0; i < tiling.tile[axis] + tiling.kernel[axis] - 1; ++i) {
      const Tile wanted = first + share.step[axis] * i;
      nearest[axis].push_back(w.Let("nearest", Clamp(wanted, 0, last)));
      inside[axis].push_back(w.Let("inside", nearest[axis].back() == wanted));
    }
  }
  const Sampler pixels = Channels(w, src.view, src.channel_axis, Access::kRead);
  const auto patch = [&](int y, int x) {
    const auto at = src.Arrange(share.image, {nearest[0][y], nearest[1][x]}, share.channel);
    return Select(inside[0][y] && inside[1][x], pixels.Load(at, share.width, share.width), 0);
  };
  std::vector<Tile> values;
  std::vector<Tile> points =
      Transform(w, tiling.form(0).input, tiling.form(1).input, patch, values);
  if (tiling.guarded) AppendInputGuard(tiling, values, share.Pixels(w, tiling), points);
  StorePoints(w, to, share, points);
  return share.Finish(w);
}

absl::StatusOr<Launch> WriteFilter(const writer::Lowering& lowering, const Tiling& tiling,
                                   const Operand& weights, const TensorView& to) {
  LaunchWriter w("winograd_filter", lowering);
  const Share share(w, to.info, Tiling{}, /*across_tiles=*/false);
  const Sampler taps = Channels(w, weights.view, weights.channel_axis, Access::kRead);
  const auto patch = [&](int y, int x) {
    return taps.Load(weights.Arrange(share.tile, {y, x}, share.channel), share.width, share.width);
  };
  std::vector<Tile> values;
  std::vector<Tile> points =
      Transform(w, tiling.form(0).filter, tiling.form(1).filter, patch, values);
  if (tiling.guarded) AppendFilterGuard(values, points);
  StorePoints(w, to, share, points);
  return share.Finish(w);
}

absl::StatusOr<Launch> WriteOutput(const writer::Lowering& lowering, const Tiling& tiling,
                                   const TensorView& from, contraction::Epilogue epilogue,
                                   const convolution::Convolution* convolution) {
  epilogue.output = epilogue.output.Simplified();
  LaunchWriter w("winograd_output", lowering);
  const Share share(w, from.info, tiling, epilogue.output.faster_index() == contraction::kRow,
                    tiling.guarded ? convolution->groups : 1);
  const Sampler products = Channels(w, from, 2, Access::kRead);
  const Matrix across = tiling.form(1).output;
  const auto load = [&](int64_t point) {
    return products.Load({point, share.tile, share.channel}, share.width, share.width);
  };
  std::vector<Tile> points;
  Tile sums = Tile::JoinRows(Transform(
      w, tiling.form(0).output, across,
      [&](int y, int x) { return load(y * std::ssize(across[0]) + x); }, points));
  const std::vector<Pixel> pixels = share.Pixels(w, tiling);
  if (tiling.guarded) {
    for (int i = 0; i < kGuardPoints; ++i) points.push_back(load(std::ssize(points)));
    sums = w.Var("sums", sums);
    w.If(!IsAccurate(w, *convolution, tiling, points),
         [&] { SumDirectly(w, *convolution, share.image, pixels, share.channel, sums); });
  }

  const Tile nowhere = w.IntScalar("pixels", epilogue.output.extent(contraction::kRow));
  std::vector<Tile> rows;
  rows.reserve(pixels.size());
  for (const Pixel& pixel : pixels)
    rows.push_back(w.Let("pixel", Select(pixel.inside, pixel.number, nowhere)));
  const contraction::EpilogueWriter out(w, epilogue);
  out.ApplyAndStore(out.Begin(0, rows), share.channel, sums);
  return share.Finish(w);
}

}  // namespace tessera::winograd
