#include "reference/sampling.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "reference/coordinates.h"
#include "reference/grouping.h"
#include "reference/summation.h"
#include "reference/taps.h"
#include "reference/tensor_values.h"

namespace tessera::reference {
namespace {

// The pixels around origin + position, before any padding. `doubt` is the position's error.
Taps TapsNear(GridSample::Function function, int64_t origin, double position, double doubt) {
  position = std::isnan(position) ? -kFarthestSample
                                  : std::clamp(position, -kFarthestSample, kFarthestSample);
  if (function == GridSample::Function::kNearest)
    return {Consecutive(origin + static_cast<int64_t>(std::nearbyint(position)), 1)};
  const int reach = function == GridSample::Function::kLinear ? 1 : 2;
  const Indices pixels =
      Consecutive(static_cast<int64_t>(std::floor(position)) + 1 - reach, int64_t{2} * reach);
  const Numbers d = (pixels.cast<double>() - position).abs();
  // Each of two pixels weighs as much as the other is far. No weight's slope is above `reach`.
  const Approximate weights =
      reach == 1 ? WithRoundings(Exact(d.reverse()), 1) : CubicWeights(-0.75, d, 1);
  return {pixels + origin, WithExtraError(weights, Numbers::Constant(1, reach * doubt))};
}

int64_t MirroredPixel(int64_t pixel, int64_t size, bool about_centres) {
  const int64_t span = about_centres ? size - 1 : size;
  if (span == 0) return 0;
  // Copies of the image lie side by side, and every other one is backwards.
  const auto copy =
      static_cast<int64_t>(std::floor(static_cast<double>(pixel) / static_cast<double>(span)));
  const int64_t within = pixel - copy * span;
  return copy % 2 == 0 ? within : size - 1 - within;
}

Taps PaddedTaps(const Taps& taps, int64_t size, GridSample::Padding padding, bool about_centres) {
  if (padding == GridSample::Padding::kBorder)
    return {taps.positions.max(0).min(size - 1), taps.weights};
  if (padding == GridSample::Padding::kReflection) {
    return {taps.positions.unaryExpr(
                [&](int64_t pixel) { return MirroredPixel(pixel, size, about_centres); }),
            taps.weights};
  }
  const int64_t first = (taps.positions < 0).count();
  const int64_t count = (taps.positions < size).count() - first;
  return {taps.positions.segment(first, count), taps.weights.Part(first, count)};
}

// `along` has the taps of each spatial axis, and `at` gives the image and the channel.
Approximate SampleOf(const Request& request, Layout layout, const Dims& at,
                     const std::vector<Taps>& along) {
  const Dims& shape = request.input("src").shape();
  Taps all;
  int64_t roundings = 0;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const int spatial = axis - FirstSpatialAxis(layout);
    const bool sampled = spatial >= 0 && spatial < std::ssize(along);
    all = all.Times(sampled ? along[spatial] : Taps{Consecutive(at[axis], 1)}, shape[axis]);
    if (sampled) roundings += along[spatial].positions.size();
  }
  if (all.positions.size() == 0) return 0;
  const Approximate x = RealsAt(request, "src", all.positions);
  const bool copies = x.size() == 1 && all.weights.value[0] == 1 && all.weights.error[0] == 0;
  // Kernels may sum an axis at a time, or all terms in one chain.
  return copies ? Exact(x.value) : Total(OneSumOf(all.weights * x), std::max(roundings, x.size()));
}

double ElementAt(const Request& request, absl::string_view slot, const Dims& at) {
  const HostTensor& tensor = request.input(slot);
  return tensor.Get(Ravel(at, tensor.shape()));
}

}  // namespace

Expected Evaluate(const GridSample& op, const Request& request) {
  const Dims& shape = request.input("src").shape();
  const int axes = static_cast<int>(shape.size()) - 2;
  const int first = FirstSpatialAxis(op.layout);
  return TrackedResult(request, ComputeByElement(request, [&](int64_t index) {
                         const Dims at = Unravel(index, request.output.shape);
                         Dims point(shape.size(), at[0]);
                         std::copy_n(at.begin() + first, axes, point.begin() + 1);
                         std::vector<Taps> along;
                         for (int i = 0; i < axes; ++i) {
                           const int64_t size = shape[first + i];
                           point.back() = axes - 1 - i;
                           const double from_edge = InF32(ElementAt(request, "grid", point) + 1);
                           const double position =
                               op.align_corners
                                   ? InF32(from_edge * static_cast<double>(size - 1) / 2)
                                   : InF32(InF32(from_edge * static_cast<double>(size) / 2) - 0.5);
                           const double doubt = request.author == Author::kAnyone
                                                    ? OthersPositionError(std::abs(position) +
                                                                          static_cast<double>(size))
                                                    : 0;
                           along.push_back(PaddedTaps(TapsNear(op.function, 0, position, doubt),
                                                      size, op.padding, op.align_corners));
                         }
                         return SampleOf(request, op.layout, at, along);
                       }));
}

Expected Evaluate(const DeformPatches& op, const Request& request) {
  const Dims& shape = request.input("src").shape();
  const int axes = static_cast<int>(shape.size()) - 2;
  const int first = FirstSpatialAxis(op.layout);
  const int channels = ChannelAxis(op.layout, axes + 2);
  return TrackedResult(
      request, ComputeByElement(request, [&](int64_t index) {
        const Dims at = Unravel(index, request.output.shape);
        Dims output = at;
        Dims tap = {at[channels] * op.groups / shape[channels]};
        Dims taps = {op.groups};
        for (int i = 0; i < axes; ++i) {
          taps.push_back(op.Window(i).taps);
          tap.push_back(at[first + i] % taps.back());
          output[first + i] /= taps.back();
        }
        std::vector<Taps> along;
        for (int i = 0; i < axes; ++i) {
          const AxisWindow window = op.Window(i);
          const int64_t origin =
              output[first + i] * window.stride - window.before + tap[i + 1] * window.dilation;
          output[channels] = Ravel(tap, taps) * axes + i;
          const double offset = ElementAt(request, "offsets", output);
          const double doubt = request.author == Author::kAnyone
                                   ? OthersPositionError(static_cast<double>(origin) + offset)
                                   : 0;
          along.push_back(PaddedTaps(TapsNear(GridSample::Function::kLinear, origin, offset, doubt),
                                     shape[first + i], GridSample::Padding::kZeros, false));
        }
        Approximate sample = SampleOf(request, op.layout, at, along);
        if (request.Find("mask") == nullptr) return sample;
        output[channels] = Ravel(tap, taps);
        return sample * RealsAt(request, "mask",
                                Consecutive(Ravel(output, request.input("mask").shape()), 1));
      }));
}

Expected Evaluate(const Col2Im& op, const Request& request) {
  const int64_t blocks = request.input("src").shape()[2];
  return TrackedResult(
      request, ComputeByElement(request, [&](int64_t index) -> Approximate {
        const Dims at = Unravel(index, request.output.shape);
        // Of src as a matrix, with the rows of all images.
        Taps rows = {Consecutive(at[0] * request.output.dim(1) + at[1], 1)};
        Taps columns;
        for (size_t axis = 0; axis < op.shape.size(); ++axis) {
          const AxisWindow window = op.Window(axis);
          Dims own_taps;
          Dims own_blocks;
          for (int64_t tap = 0; tap < window.taps; ++tap) {
            const int64_t start = at[axis + 2] + window.before - tap * window.dilation;
            if (start < 0 || start % window.stride != 0 || start / window.stride >= op.Blocks(axis))
              continue;
            own_taps.push_back(tap);
            own_blocks.push_back(start / window.stride);
          }
          if (own_taps.empty()) return 0;
          const auto unweighted = [](const Dims& list) {
            return Taps{Indices::Map(list.data(), std::ssize(list)),
                        Exact(Numbers::Ones(std::ssize(list)))};
          };
          rows = rows.Times(unweighted(own_taps), window.taps);
          columns = columns.Times(unweighted(own_blocks), op.Blocks(axis));
        }
        const Approximate x = RealsAt(request, "src", rows.positions * blocks + columns.positions);
        return Total(OneSumOf(x), ParallelSumDepth(x.size() - 1));
      }));
}

}  // namespace tessera::reference
