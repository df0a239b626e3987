#include "reference/taps.h"

#include <cmath>

#include "reference/coordinates.h"

namespace tessera::reference {

Taps Taps::Times(const Taps& inner, int64_t size) const {
  const Dims pairs = {positions.size(), inner.positions.size()};
  const Indices all = Consecutive(0, pairs[0] * pairs[1]);
  if (all.size() == 0) return {all, Zeros(0)};
  const Indices own = Coordinates(all, pairs, 0);
  const Indices other = Coordinates(all, pairs, 1);
  const bool unweighted =
      pairs[1] == 1 && inner.weights.value[0] == 1 && inner.weights.error[0] == 0;
  return {positions(own) * size + inner.positions(other),
          unweighted ? weights : weights.At(own) * inner.weights.At(other)};
}

Approximate CubicWeights(double a, const Approximate& d, const Approximate& to_one,
                         const Approximate& to_two) {
  const Approximate near = to_one * (to_one * (1 + 2 * d) - a * d * d);
  const Approximate far = a * to_one * to_two * to_two;
  return {(d.value <= 1).select(near.value, far.value),
          (d.value <= 1).select(near.error, far.error)};
}

Approximate CubicWeights(double a, const Numbers& d, double roundings) {
  const auto factor = [&](const Numbers& exact) { return WithRoundings(Exact(exact), roundings); };
  return CubicWeights(a, factor(d), factor((1 - d).abs()), factor(2 - d));
}

double OthersPositionError(double position) { return 4 * kRounding * (std::abs(position) + 1); }

}  // namespace tessera::reference
