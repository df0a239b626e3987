#include "conformance/report/slowdowns.h"

#include <algorithm>
#include <vector>

namespace tessera::conformance {
namespace {

// Below this, a time is mostly that of the launch and the clock's grain.
constexpr double kShortestUs = 2;
constexpr double kOwnNoises = 2;
constexpr double kRunNoises = 1.5;
// Even on a quiet machine, clocks drift and tensors lie elsewhere in another run.
constexpr double kLeastFactor = 1.2;
// A neighbour on the same core can halve a kernel's speed. Longer delays are pauses, which seldom
// hit every sample.
constexpr double kMostFromNeighbours = 2.5;

// The noise, as a share of the time, that 99 in 100 of a run's cases stay within.
double RunNoise(std::span<const TimePair> pairs, KernelTime TimePair::* run) {
  std::vector<double> shares;
  for (const TimePair& pair : pairs) {
    if ((pair.*run).us >= kShortestUs) shares.push_back((pair.*run).noise_us / (pair.*run).us);
  }
  if (shares.empty()) return 0;
  const auto percentile = shares.begin() + (std::ssize(shares) - 1) * 99 / 100;
  std::ranges::nth_element(shares, percentile);
  return *percentile;
}

}  // namespace

SlowdownTest::SlowdownTest(std::span<const TimePair> pairs, std::optional<double> factor) {
  const double noise =
      std::max(RunNoise(pairs, &TimePair::before), RunNoise(pairs, &TimePair::after));
  factor_ = factor.value_or(std::clamp(1 + kRunNoises * noise, kLeastFactor, kMostFromNeighbours));
}

bool SlowdownTest::IsSlower(const TimePair& pair) const {
  const auto& [before, after] = pair;
  const double noise = before.noise_us / before.us + after.noise_us / after.us;
  return pair.ratio() > factor_ && after.us > kShortestUs + before.us * (1 + kOwnNoises * noise);
}

}  // namespace tessera::conformance
