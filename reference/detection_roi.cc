// The detection operators that resample regions of images.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>

#include "absl/strings/str_cat.h"
#include "core/math.h"
#include "core/text.h"
#include "reference/coordinates.h"
#include "reference/detection.h"
#include "reference/functions.h"
#include "reference/grouping.h"
#include "reference/summation.h"
#include "reference/tensor_values.h"

namespace tessera::reference {
namespace {

// A region of interest along one axis, and the bin in it that an output covers.
struct RoiAxis {
  float from = 0;  // As `rois` has them.
  float to = 0;
  int64_t bin = 0;
  int64_t bins = 0;
  int64_t pixels = 0;  // Of the image.
};

// An output element: its rows and columns, and the channel of the image that it reads.
struct Bin {
  Approximate Read(const Indices& ys, const Indices& xs) const {
    const Dims& shape = request.input("src").shape();
    return RealsAt(request, "src", ys.binaryExpr(xs, [&](int64_t y, int64_t x) {
      return Pixel{image, y, x, channel}.IndexIn(shape, layout);
    }));
  }

  const Request& request;
  Layout layout;
  int64_t image;
  int64_t channel;
  RoiAxis rows;
  RoiAxis columns;
};

// `y_first` is the order of a box's coordinates.
Expected Resampled(const Request& request, Layout layout, OutOfRange out_of_range, bool y_first,
                   const std::function<Approximate(const Bin&)>& result) {
  const Dims& shape = request.input("src").shape();
  const int rows = FirstSpatialAxis(layout);
  const HostTensor& images = request.input("images");
  const auto missing = [&](double image) {
    return image < 0 || image >= static_cast<double>(shape[0]);
  };
  Expected expected = TrackedResult(
      request, ComputeByElement(request, [&](int64_t index) -> Approximate {
        const Pixel at = Pixel::At(index, request.output.shape, layout);
        const double image = images.Get(at.image);
        if (missing(image)) return 0;
        const Eigen::ArrayXf box =
            RealsAt(request, "rois", Consecutive(4 * at.image, 4)).value.cast<float>();
        if (!box.isFinite().all()) return std::numeric_limits<double>::quiet_NaN();
        const auto side = [&](int first, int64_t bin, int axis) {
          return RoiAxis{box[first], box[first + 2], bin, request.output.dim(axis), shape[axis]};
        };
        return result({request, layout, static_cast<int64_t>(image), at.channel,
                       side(y_first ? 0 : 1, at.y, rows), side(y_first ? 1 : 0, at.x, rows + 1)});
      }));
  if (out_of_range == OutOfRange::kSkip || request.output.elements() == 0) return expected;
  for (int64_t i = 0; i < images.elements(); ++i) {
    if (!missing(images.Get(i))) continue;
    expected.fault = absl::StrCat("a region's image is ", FormatDouble(images.Get(i)),
                                  ", but src has ", shape[0]);
  }
  return expected;
}

// The greatest finite magnitude in src.
double LargestPixel(const Request& request) {
  const TensorInfo& src = request.problem.tensor("src");
  const int64_t row = src.elements() / std::max<int64_t>(src.dim(0) * src.dim(1), 1);
  double largest = 0;
  for (int64_t first = 0; first < src.elements(); first += row) {
    const Numbers sizes = RealsAt(request, "src", Consecutive(first, row)).value.abs();
    largest = std::max(largest, sizes.isFinite().select(sizes, 0).maxCoeff());
  }
  return largest;
}

using Flags = Eigen::Array<bool, Eigen::Dynamic, 1>;

// Positions along one side of an image. Only those from `least` to `most` are inside.
struct Samples {
  Samples(const Numbers& positions, double largest_coordinate, double least, double most,
          int64_t pixels)
      : error(8 * kRounding * largest_coordinate),
        inside(positions >= least && positions <= most),
        on_edge((positions - least).abs() < error || (positions - most).abs() < error),
        at(inside.select(positions.max(0).min(static_cast<double>(pixels - 1)), 0)),
        last(pixels - 1) {}

  double error;
  Flags inside;
  Flags on_edge;  // Within the error of a jump in the result.
  Numbers at;
  int64_t last;
  int64_t count = at.size();  // With any that are left out, as they are far outside.
};

// The Cartesian product of two ranges of indices.
std::array<Indices, 2> Pairs(int64_t first, int64_t second) {
  const Indices all = Consecutive(0, first * second);
  return {Coordinates(all, {first, second}, 0), Coordinates(all, {first, second}, 1)};
}

// At each pair of a row and a column: the sum of the four weighted pixels around it, or their
// greatest. `largest` bounds the pixels and `outside`.
Approximate Bilinear(const Bin& bin, const Samples& rows, const Samples& columns, bool greatest,
                     double outside, double largest) {
  const auto [down, across] = Pairs(rows.at.size(), columns.at.size());
  const auto neighbour = [](const Samples& samples, const Indices& which, int next) {
    const Numbers at = samples.at(which);
    const Approximate past = Exact(at - at.floor());
    return std::pair(Indices((at.cast<int64_t>() + next).min(samples.last)),
                     next == 1 ? past : 1 - past);
  };
  std::array<Approximate, 4> corners;
  for (int i = 0; i < 4; ++i) {
    const auto [ys, y_weights] = neighbour(rows, down, i / 2);
    const auto [xs, x_weights] = neighbour(columns, across, i % 2);
    corners[i] = y_weights * x_weights * bin.Read(ys, xs);
  }
  const auto& [a, b, c, d] = corners;
  const Approximate blend =
      greatest
          ? Max(Max(a, b), Max(c, d))
          : Total(SeparateSumsOf(a) + SeparateSumsOf(b) + SeparateSumsOf(c) + SeparateSumsOf(d));
  const Flags inside = rows.inside(down) && columns.inside(across);
  const Flags on_edge = rows.on_edge(down) || columns.on_edge(across);
  const Numbers error = inside.select(blend.error + 2 * largest * (rows.error + columns.error), 0);
  return WithExtraError({inside.select(blend.value, outside), error},
                        2 * largest * on_edge.cast<double>());
}

Samples AlignedSamples(const RoiAlign& op, const RoiAxis& side) {
  const float shift = op.half_pixel ? 0.5f : 0;
  const float start = side.from * op.spatial_scale - shift;
  const float span = side.to * op.spatial_scale - shift - start;
  const double size = op.half_pixel ? span : std::max(span, 1.0f);
  const double bin_size = size / static_cast<double>(side.bins);
  int64_t count = op.samples;
  if (count == 0 && bin_size > 0)
    count =
        static_cast<int64_t>(std::ceil(std::min(size, 0x1p30) / static_cast<double>(side.bins)));
  const double largest =
      std::max({std::abs(double{start}), std::abs(start + size), std::abs(size)});
  const double origin = start + static_cast<double>(side.bin) * bin_size;
  const double spacing = bin_size / static_cast<double>(count);
  const auto pixels = static_cast<double>(side.pixels);
  // Samples far outside the image are all 0, so one on each side stands for the rest.
  int64_t first = 0;
  int64_t end = count;
  if (op.samples == 0 && count > 0 && std::isfinite(size)) {
    const double margin = 2 + 16 * kRounding * largest + 2 * spacing;
    const auto nearest = [&](double position) {
      return static_cast<int64_t>(
          std::clamp((position - origin) / spacing, 0.0, static_cast<double>(count - 1)));
    };
    first = nearest(-margin);
    end = nearest(pixels + margin) + 1;
  } else if (op.samples == 0) {
    end = 0;
  }
  Samples samples(origin + (Consecutive(first, end - first).cast<double>() + 0.5) * spacing,
                  largest, -1, pixels, side.pixels);
  samples.count = count;
  return samples;
}

Samples CroppedSample(const RoiAxis& side) {
  const auto last = static_cast<double>(side.pixels - 1);
  const double from = side.from * last;
  const double to = side.to * last;
  const double share =
      side.bins == 1 ? 0.5 : static_cast<double>(side.bin) / static_cast<double>(side.bins - 1);
  return {Numbers::Constant(1, from + share * (to - from)),
          std::max({std::abs(from), std::abs(to), std::abs(to - from)}), 0, last, side.pixels};
}

StridedRange PooledPixels(const RoiPool& op, const RoiAxis& side) {
  const auto whole = [&](float x) {
    return static_cast<int64_t>(
        CastNumber(std::round(x * op.spatial_scale), DataType::kF32, DataType::kS32, true));
  };
  const int64_t size = std::max<int64_t>(whole(side.to) - whole(side.from) + 1, 1);
  const int64_t first = side.bin * size / side.bins;
  return StridedRange{whole(side.from) + first, CeilDiv((side.bin + 1) * size, side.bins) - first}
      .ClippedTo(0, side.pixels);
}

}  // namespace

Expected Evaluate(const RoiAlign& op, const Request& request) {
  const double largest = LargestPixel(request);
  return Resampled(
      request, op.layout, op.out_of_range, /*y_first=*/false, [&](const Bin& bin) -> Approximate {
        const Samples rows = AlignedSamples(op, bin.rows);
        const Samples columns = AlignedSamples(op, bin.columns);
        const Approximate samples = Bilinear(bin, rows, columns, op.max, 0, largest);
        if (samples.size() == 0) return 0;
        if (op.max) return Greatest(samples);
        // Kernels may add each weighted pixel to the one sum, but must keep its chain short.
        return Total(OneSumOf(samples), std::min<int64_t>(4 * samples.size(), 1100)) /
               (Approximate(static_cast<double>(rows.count)) * static_cast<double>(columns.count));
      });
}

Expected Evaluate(const RoiPool& op, const Request& request) {
  return Resampled(
      request, op.layout, op.out_of_range, /*y_first=*/false, [&](const Bin& bin) -> Approximate {
        const StridedRange rows = PooledPixels(op, bin.rows);
        const StridedRange columns = PooledPixels(op, bin.columns);
        const auto [down, across] = Pairs(rows.count, columns.count);
        return down.size() == 0
                   ? 0
                   : Greatest(Exact(bin.Read(rows.first + down, columns.first + across).value));
      });
}

Expected Evaluate(const CropAndResize& op, const Request& request) {
  const double largest = std::max<double>(LargestPixel(request), std::abs(op.outside));
  return Resampled(request, op.layout, op.out_of_range, /*y_first=*/true, [&](const Bin& bin) {
    const Samples y = CroppedSample(bin.rows);
    const Samples x = CroppedSample(bin.columns);
    if (!op.nearest) return Bilinear(bin, y, x, /*greatest=*/false, op.outside, largest);
    const auto nearest = [](const Samples& s) -> Indices {
      return (s.at + 0.5).floor().cast<int64_t>();
    };
    const auto on_jump = [](const Samples& s) {
      return s.on_edge[0] || std::abs(s.at[0] - std::floor(s.at[0]) - 0.5) < s.error;
    };
    const Approximate pixel =
        y.inside[0] && x.inside[0] ? bin.Read(nearest(y), nearest(x)).value[0] : op.outside;
    return WithExtraError(pixel, Numbers::Constant(1, on_jump(y) || on_jump(x) ? 2 * largest : 0));
  });
}

}  // namespace tessera::reference
