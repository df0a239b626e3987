// What "resize" computes.

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "core/math.h"
#include "reference/coordinates.h"
#include "reference/grouping.h"
#include "reference/pooling.h"
#include "reference/summation.h"
#include "reference/taps.h"
#include "reference/tensor_values.h"

namespace tessera::reference {
namespace {

// Without a table, a distance is an integer times a reciprocal, and each of the three is rounded.
constexpr double kDistanceRoundings = 3;

// Where output `at` lies among the inputs. Using one division keeps a position exact if it is on a
// pixel's edge or centre.
double Position(const Resize& op, double at, double inputs, double outputs,
                const Resize::Fraction& scale) {
  const auto unscaled = [&](double x) {
    return x * static_cast<double>(scale.denominator) / static_cast<double>(scale.numerator);
  };
  switch (op.coordinates) {
    case Resize::Coordinates::kPytorchHalfPixel:
      if (outputs == 1) return 0;
      break;
    case Resize::Coordinates::kHalfPixel:
    case Resize::Coordinates::kCrop:
      break;
    case Resize::Coordinates::kAlignCorners:
      return at == 0 ? 0 : at * (inputs - 1) / (outputs - 1);
    case Resize::Coordinates::kAsymmetric:
      return unscaled(at);
    case Resize::Coordinates::kHalfPixelAhead:
      return unscaled(at + 0.5);
    case Resize::Coordinates::kHalfPixelSymmetric:
      return (inputs - 1) / 2 + unscaled(at - (outputs - 1) / 2);
  }
  return unscaled(at + 0.5) - 0.5;
}

double Nearest(Resize::Rounding rounding, double position) {
  switch (rounding) {
    case Resize::Rounding::kHalfDown:
      return std::ceil(position - 0.5);
    case Resize::Rounding::kHalfUp:
      return std::floor(position + 0.5);
    case Resize::Rounding::kFloor:
      break;
    case Resize::Rounding::kCeil:
      return std::ceil(position);
  }
  return std::floor(position);
}

Taps TapsAlong(const Resize& op, const Request& request, size_t axis, int64_t at,
               const Resize::Fraction& scale) {
  const int64_t inputs = request.input("src").shape()[axis];
  const int64_t outputs = request.output.shape[axis];
  if (op.Keeps(axis, inputs)) return {Consecutive(at, 1)};
  const double position = Position(op, static_cast<double>(at), static_cast<double>(inputs),
                                   static_cast<double>(outputs), scale);
  const auto clamped = [&](const Indices& positions) -> Indices {
    return positions.max(0).min(inputs - 1);
  };
  if (op.function == Resize::Function::kNearest)
    return {clamped(Consecutive(static_cast<int64_t>(Nearest(op.rounding, position)), 1))};
  const int reach = op.function == Resize::Function::kLinear ? 1 : 2;
  const Indices positions =
      Consecutive(static_cast<int64_t>(std::floor(position)) + 1 - reach, int64_t{2} * reach);
  const Numbers d = (positions.cast<double>() - position).abs();
  Approximate weights = reach == 1 ? WithRoundings(Exact(1 - d), kDistanceRoundings)
                                   : CubicWeights(op.cubic_a, d, kDistanceRoundings);
  if (reach == 2 && op.exclude_outside) {
    const Numbers inside = (positions == clamped(positions)).cast<double>();
    weights = {weights.value * inside, weights.error * inside};
    weights = weights / Total(OneSumOf(weights));
  }
  if (request.author == Author::kAnyone) {
    // No weight's slope is above 2.
    const double shift = OthersPositionError(position);
    return {clamped(positions), WithExtraError(weights, Numbers::Constant(1, reach * shift))};
  }
  return {clamped(positions), outputs > Resize::kLongestTable ? weights : Constants(weights.value)};
}

double CroppedPosition(const Resize& op, const Request& request, int axis, int64_t at) {
  const HostTensor& roi = request.input("roi");
  int64_t entry = axis;
  for (int64_t i = 0; i < std::ssize(op.crop_axes); ++i) {
    if (AxisIndex(op.crop_axes[i], request.output.rank()) == axis) entry = i;
  }
  const double start = roi.Get(entry);
  const double end = roi.Get(entry + roi.elements() / 2);
  const auto last = static_cast<double>(request.input("src").shape()[axis] - 1);
  const auto steps = static_cast<double>(request.output.dim(axis) - 1);
  const auto x = static_cast<double>(at);
  if (steps == 0) return InF32(InF32(start + end) / 2 * last);
  if (x == steps) return InF32(end * last);
  const double way = InF32(x * InF32(end - start));
  return InF32(InF32(start * last) + (steps == last ? way : InF32(InF32(way * last) / steps)));
}

// For a crop or an antialiased resize, whose kernels find each weight from its distance. None if
// the output lies outside src.
std::optional<Taps> FilterAlong(const Resize& op, const Request& request, int axis, int64_t at,
                                const Resize::Fraction& scale) {
  const int64_t inputs = request.input("src").shape()[axis];
  if (op.Keeps(axis, inputs)) return Taps{Consecutive(at, 1)};
  const bool crops = op.Crops(axis);
  const double position = crops ? CroppedPosition(op, request, axis, at)
                                : Position(op, static_cast<double>(at), static_cast<double>(inputs),
                                           static_cast<double>(request.output.dim(axis)), scale);
  if (crops && !(position >= 0 && position <= static_cast<double>(inputs - 1))) return std::nullopt;
  if (op.function == Resize::Function::kNearest)
    return Taps{Consecutive(static_cast<int64_t>(Nearest(op.rounding, position)), 1)};

  const bool smooths = op.Smooths(axis, inputs);
  const Resize::Fraction narrowing = smooths ? scale : Resize::Fraction();
  const int radius = op.function == Resize::Function::kLinear ? 1 : 2;
  const int64_t reach = CeilDiv(radius * narrowing.denominator, narrowing.numerator);
  const Indices steps = Consecutive(1 - reach, 2 * reach);
  const double whole = std::floor(position);
  const Approximate back = WithExtraError(
      WithRoundings(Approximate(Tracked(position - whole, 0)), crops ? 0 : kDistanceRoundings),
      Numbers::Constant(1, request.author == Author::kAnyone ? OthersPositionError(position) : 0));
  const Approximate d = Min(
      Abs(Exact(steps.cast<double>()) - back) *
          (static_cast<double>(narrowing.numerator) / static_cast<double>(narrowing.denominator)),
      radius);
  Approximate weights = radius == 1 ? 1 - d : CubicWeights(op.cubic_a, d, Abs(1 - d), 2 - d);
  const Indices positions = steps + static_cast<int64_t>(whole);
  const Indices clamped = positions.max(0).min(inputs - 1);
  if (op.exclude_outside) {
    const Numbers inside = (positions == clamped).cast<double>();
    weights = {weights.value * inside, weights.error * inside};
  }
  if (smooths || op.exclude_outside) weights = weights / ParallelSum(weights, request.author);
  return Taps{clamped, weights};
}

Approximate FilteredElement(const Resize& op, const Request& request, const Dims& at,
                            const std::vector<Resize::Fraction>& scales) {
  Taps all;
  int64_t roundings = 0;  // Kernels filter an axis at a time, and others may add all in one chain.
  for (int axis = 0; axis < std::ssize(at); ++axis) {
    const std::optional<Taps> own = FilterAlong(op, request, axis, at[axis], scales[axis]);
    if (!own) return op.outside;
    all = all.Times(*own, request.input("src").shape()[axis]);
    if (own->positions.size() > 1) roundings += ParallelSumDepth(own->positions.size());
  }
  Approximate x = RealsAt(request, "src", all.positions);
  if (x.size() == 1) return Exact(x.value);
  // A tap that weighs nothing is not read, so a crop of all images keeps a NaN within its own.
  x.value = (all.weights.value == 0 && !x.value.isFinite()).select(0, x.value);
  return Total(OneSumOf(all.weights * x), request.author == Author::kAnyone ? x.size() : roundings);
}

}  // namespace

Expected Evaluate(const Resize& op, const Request& request) {
  const Dims& shape = request.input("src").shape();
  std::vector<Resize::Fraction> scales(shape.size());
  bool filters = false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    scales[axis] = op.Scale(axis, shape[axis]);
    filters = filters || op.Crops(axis) || op.Smooths(axis, shape[axis]);
  }
  return TrackedResult(request, ComputeByElement(request, [&](int64_t index) {
                         const Dims at = Unravel(index, request.output.shape);
                         if (filters) return FilteredElement(op, request, at, scales);
                         Taps all;
                         for (size_t axis = 0; axis < shape.size(); ++axis)
                           all = all.Times(TapsAlong(op, request, axis, at[axis], scales[axis]),
                                           shape[axis]);
                         const Approximate x = RealsAt(request, "src", all.positions);
                         return x.size() == 1 ? Exact(x.value) : Total(OneSumOf(all.weights * x));
                       }));
}

}  // namespace tessera::reference
