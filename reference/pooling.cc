#include "reference/pooling.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/text.h"
#include "reference/coordinates.h"
#include "reference/grouping.h"
#include "reference/ranking.h"
#include "reference/summation.h"
#include "reference/tensor_values.h"

namespace tessera::reference {
namespace {

// A kernel's quotient must be almost exact before it is rounded to f32. If that rounding is the
// result's own, the comparison allows for it already. For a 16-bit result, any f32 division will
// do.
Approximate Mean(const Approximate& sum, int64_t count, const Request& request, bool is_result) {
  const DataType type = request.output.dtype;
  constexpr double kResidualError = 0x1p-10;  // In roundings.
  const auto divisor = static_cast<double>(std::max<int64_t>(count, 1));
  if ((IsFloat(type) && SizeOf(type) == 2) || count > 1 << 22 || request.author == Author::kAnyone)
    return sum / divisor;
  Approximate mean = {sum.value / divisor, sum.error / divisor};
  if (mean.error[0] == 0 && static_cast<float>(mean.value[0]) == mean.value[0]) return mean;
  return WithRoundings(mean,
                       is_result && type == DataType::kF32 ? kResidualError : 1 + kResidualError);
}

Approximate Pooled(const Pool& op, const Request& request, const Indices& members, int64_t count) {
  const Approximate x = RealsAt(request, "src", members);
  const auto sum = [&](const Approximate& terms) {
    return op.kernel.empty() ? ParallelSum(terms, request.author) : Total(OneSumOf(terms));
  };
  switch (op.function) {
    case Pool::Function::kMax:
      break;
    case Pool::Function::kAverage:
      return Mean(sum(x), count, request, /*is_result=*/true);
    case Pool::Function::kL2:
      return Sqrt(sum(Squares(x, request.author)));
    case Pool::Function::kRms:
      return Sqrt(Mean(sum(Squares(x, request.author)), count, request, /*is_result=*/false));
  }
  if (request.slot != "indices") return Greatest(Exact(x.value));
  return members.size() == 0 ? -1 : static_cast<double>(members[ArgSort(x.value, 1)[0]]);
}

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

struct Taps {
  Indices positions = Indices::Zero(1);
  Approximate weights = 1;
};

// Keys' cubic convolution kernel at each distance, in factored form.
Approximate CubicWeights(double a, const Numbers& d, double roundings) {
  const auto factor = [&](const Numbers& exact) { return WithRoundings(Exact(exact), roundings); };
  const Approximate x = factor(d);
  const Approximate gap = factor((1 - d).abs());
  const Approximate near = gap * (gap * (1 + 2 * x) - a * x * x);
  const Approximate far = a * gap * factor(2 - d) * factor(2 - d);
  return {(d <= 1).select(near.value, far.value), (d <= 1).select(near.error, far.error)};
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
  // Without a table, a distance is an integer times a reciprocal, and each of the three is rounded.
  constexpr double kDistanceRoundings = 3;
  Approximate weights = reach == 1 ? WithRoundings(Exact(1 - d), kDistanceRoundings)
                                   : CubicWeights(op.cubic_a, d, kDistanceRoundings);
  if (reach == 2 && op.exclude_outside) {
    const Numbers inside = (positions == clamped(positions)).cast<double>();
    weights = {weights.value * inside, weights.error * inside};
    weights = weights / Total(OneSumOf(weights));
  }
  if (request.author == Author::kAnyone) {
    // Other libraries compute the position in f32. No weight's slope is above 2.
    const double shift = 4 * kRounding * (std::abs(position) + 1);
    return {clamped(positions), WithExtraError(weights, Numbers::Constant(1, reach * shift))};
  }
  return {clamped(positions), outputs > Resize::kLongestTable ? weights : Constants(weights.value)};
}

}  // namespace

Expected Evaluate(const Pool& op, const Request& request) {
  const Dims& shape = request.input("src").shape();
  const std::vector<AxisWindow> windows = op.Windows(shape);
  const Approximate results = ComputeByElement(request, [&](int64_t index) {
    const Dims coords = Unravel(index, request.output.shape);
    StridedBox inside = {shape};
    int64_t padded = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const AxisWindow& window = windows[axis];
      const StridedRange taps = {coords[axis] * window.stride - window.before, window.taps,
                                 window.dilation};
      inside.ranges.push_back(taps.ClippedTo(0, shape[axis]));
      padded *= taps.ClippedTo(-window.before, shape[axis] + window.after).count;
    }
    return Pooled(op, request, inside.FlatIndices(), op.count_padding ? padded : inside.size());
  });
  return request.slot == "indices" ? ExactResult(results.value) : TrackedResult(request, results);
}

Expected Evaluate(const MaxUnpool& op, const Request& request) {
  const HostTensor& src = request.input("src");
  const HostTensor& indices = request.input("indices");
  // By the index in dst, the elements of src that go there.
  std::unordered_map<double, std::vector<double>> arrivals;
  for (const int64_t index : request.indices) arrivals[static_cast<double>(index)];
  for (int64_t i = 0, count = src.elements(); i < count; ++i) {
    const auto found = arrivals.find(indices.Get(i));
    if (found != arrivals.end()) found->second.push_back(src.Get(i));
  }
  Expected expected = ExactResult(RequestedIndices(request).unaryExpr([&](int64_t index) -> double {
    const std::vector<double>& values = arrivals.at(static_cast<double>(index));
    return values.empty() ? request.output.quantization.zero_point : values.back();
  }));
  const auto differ = [](double a, double b) {
    return a != b && !(std::isnan(a) && std::isnan(b));
  };
  for (const auto& [index, values] : arrivals)
    expected.undecided |= std::ranges::adjacent_find(values, differ) != values.end();
  const int64_t size = request.output.elements();
  for (int64_t i = 0; i < src.elements() && op.out_of_range != OutOfRange::kSkip; ++i) {
    if (indices.Get(i) >= 0 && indices.Get(i) < static_cast<double>(size)) continue;
    expected.fault = absl::StrCat("index ", FormatDouble(indices.Get(i)),
                                  " is out of range for the ", size, " elements of dst");
    break;
  }
  return expected;
}

Expected Evaluate(const Resize& op, const Request& request) {
  const Dims& shape = request.input("src").shape();
  std::vector<Resize::Fraction> scales(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) scales[axis] = op.Scale(axis, shape[axis]);
  return TrackedResult(
      request, ComputeByElement(request, [&](int64_t index) {
        const Dims coords = Unravel(index, request.output.shape);
        Taps all;
        for (size_t axis = 0; axis < shape.size(); ++axis) {
          const Taps own = TapsAlong(op, request, axis, coords[axis], scales[axis]);
          if (own.positions.size() == 1) {
            all.positions = all.positions * shape[axis] + own.positions[0];
            continue;
          }
          const Dims pairs = {all.positions.size(), own.positions.size()};
          const Indices outer = Coordinates(Consecutive(0, pairs[0] * pairs[1]), pairs, 0);
          const Indices inner = Coordinates(Consecutive(0, pairs[0] * pairs[1]), pairs, 1);
          all = {all.positions(outer) * shape[axis] + own.positions(inner),
                 all.weights.At(outer) * own.weights.At(inner)};
        }
        const Approximate x = RealsAt(request, "src", all.positions);
        return x.size() == 1 ? Exact(x.value) : Total(OneSumOf(all.weights * x));
      }));
}

}  // namespace tessera::reference
