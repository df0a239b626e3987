#include "reference/pooling.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <vector>

#include "reference/places.h"
#include "reference/ranking.h"
#include "reference/representation.h"
#include "reference/summation.h"

namespace tessera::reference {
namespace {

Approximate Pooled(const Pool& op, const Request& request, const Indices& members, int64_t count) {
  const Approximate x = RealsAt(request, "src", members);
  const auto sum = [&](const Approximate& terms) {
    return op.kernel.empty() ? SharedSum(terms) : Total(Together(terms));
  };
  const auto divisor = static_cast<double>(std::max<int64_t>(count, 1));
  switch (op.function) {
    case Pool::Function::kMax:
      break;
    case Pool::Function::kAverage:
      return sum(x) / divisor;
    case Pool::Function::kL2:
      return Sqrt(sum(x * x));
    case Pool::Function::kRms:
      return Sqrt(sum(x * x) / divisor);
  }
  if (request.slot != "indices") return Greatest(Exact(x.value));
  return members.size() == 0 ? -1 : static_cast<double>(members[Ranked(x.value, 1)[0]]);
}

// Of output `at` among `inputs`.
double Position(const Resize& op, double at, double inputs, int64_t outputs, double scale) {
  switch (op.coordinates) {
    case Resize::Coordinates::kPytorchHalfPixel:
      if (outputs == 1) return 0;
      break;
    case Resize::Coordinates::kHalfPixel:
      break;
    case Resize::Coordinates::kAlignCorners:
      return at == 0 ? 0 : at * (inputs - 1) / (scale * inputs - 1);
    case Resize::Coordinates::kAsymmetric:
      return at / scale;
    case Resize::Coordinates::kHalfPixelAhead:
      return (at + 0.5) / scale;
  }
  return (at + 0.5) / scale - 0.5;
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
  Indices places = Indices::Zero(1);
  Approximate weights = 1;
};

Taps TapsAlong(const Resize& op, const Request& request, size_t axis, int64_t at) {
  const int64_t inputs = request.input("src").shape()[axis];
  const int64_t outputs = request.output.shape[axis];
  const auto n = static_cast<double>(inputs);
  const double scale = op.scales.empty() ? static_cast<double>(outputs) / n : op.scales[axis];
  if (inputs == outputs && scale == 1) return {Consecutive(at, 1)};
  const double position = Position(op, static_cast<double>(at), n, outputs, scale);
  const auto clamped = [&](const Indices& places) -> Indices {
    return places.max(0).min(inputs - 1);
  };
  if (op.function == Resize::Function::kNearest)
    return {clamped(Consecutive(static_cast<int64_t>(Nearest(op.rounding, position)), 1))};
  const int reach = op.function == Resize::Function::kLinear ? 1 : 2;
  const Indices places =
      Consecutive(static_cast<int64_t>(std::floor(position)) + 1 - reach, int64_t{2} * reach);
  const Numbers d = (places.cast<double>() - position).abs();
  if (reach == 1) return {clamped(places), Constants(1 - d)};
  // Keys' cubic convolution kernel, in factors.
  const double a = op.cubic_a;
  Numbers weights =
      (d <= 1).select((d - 1) * ((a + 2) * d * d - d - 1), a * (d - 1) * (d - 2).square());
  if (op.exclude_outside) {
    weights = (places == clamped(places)).select(weights, 0);
    weights /= weights.sum();
  }
  return {clamped(places), Constants(weights)};
}

}  // namespace

Expected Evaluate(const Pool& op, const Request& request) {
  const Dims& shape = request.input("src").shape();
  const std::vector<AxisWindow> windows = op.Windows(shape);
  const Approximate results = ByElement(request, [&](int64_t index) {
    const Dims place = Unravel(index, request.output.shape);
    Block inside = {shape};
    int64_t padded = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const AxisWindow& window = windows[axis];
      const Block::Side taps = {place[axis] * window.stride - window.before, window.taps,
                                window.dilation};
      inside.sides.push_back(taps.Within(0, shape[axis]));
      padded *= taps.Within(-window.before, shape[axis] + window.after).count;
    }
    return Pooled(op, request, inside.Members(), op.count_padding ? padded : inside.size());
  });
  return request.slot == "indices" ? Exactly(results.value) : Tracked(request, results);
}

Expected Evaluate(const MaxUnpool& /*op*/, const Request& request) {
  const HostTensor& src = request.input("src");
  const HostTensor& indices = request.input("indices");
  // By the index in dst, the elements of src that go there.
  std::unordered_map<double, std::vector<double>> arrivals;
  for (const int64_t index : request.indices) arrivals[static_cast<double>(index)];
  for (int64_t i = 0, count = src.elements(); i < count; ++i) {
    const auto found = arrivals.find(indices.Get(i));
    if (found != arrivals.end()) found->second.push_back(src.Get(i));
  }
  Expected expected = Exactly(Wanted(request).unaryExpr([&](int64_t index) -> double {
    const std::vector<double>& values = arrivals.at(static_cast<double>(index));
    return values.empty() ? request.output.quantization.zero_point : values.back();
  }));
  const auto differ = [](double a, double b) {
    return a != b && !(std::isnan(a) && std::isnan(b));
  };
  for (const auto& [index, values] : arrivals)
    expected.undecided |= std::ranges::adjacent_find(values, differ) != values.end();
  return expected;
}

Expected Evaluate(const Resize& op, const Request& request) {
  const Dims& shape = request.input("src").shape();
  return Tracked(
      request, ByElement(request, [&](int64_t index) {
        const Dims place = Unravel(index, request.output.shape);
        Taps all;
        for (size_t axis = 0; axis < shape.size(); ++axis) {
          const Taps own = TapsAlong(op, request, axis, place[axis]);
          if (own.places.size() == 1) {
            all.places = all.places * shape[axis] + own.places[0];
            continue;
          }
          const Dims pairs = {all.places.size(), own.places.size()};
          const Indices outer = Coordinates(Consecutive(0, pairs[0] * pairs[1]), pairs, 0);
          const Indices inner = Coordinates(Consecutive(0, pairs[0] * pairs[1]), pairs, 1);
          all = {all.places(outer) * shape[axis] + own.places(inner),
                 all.weights.At(outer) * own.weights.At(inner)};
        }
        const Approximate x = RealsAt(request, "src", all.places);
        return x.size() == 1 ? Exact(x.value) : Total(Together(all.weights * x));
      }));
}

}  // namespace tessera::reference
