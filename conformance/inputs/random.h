// Seeded random data, the same on every machine and fast enough for tensors of gigabytes.

#ifndef TESSERA_CONFORMANCE_INPUTS_RANDOM_H_
#define TESSERA_CONFORMANCE_INPUTS_RANDOM_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <iterator>

#include "core/host_tensor.h"

namespace tessera::conformance {

// SplitMix64. The standard distributions are slow, and differ between libraries.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  // From `low` to `high`, both included.
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(Next() % static_cast<uint64_t>(high - low + 1));
  }

  // From `low` up to `high`, in 2^53 steps.
  double Real(double low, double high) {
    return low + (high - low) * 0x1p-53 * static_cast<double>(Next() >> 11);
  }

 private:
  uint64_t state_;
};

// From 1 to `most`, with each doubling as likely as the next.
inline int64_t LogUniform(int64_t most, Random& random) {
  const int64_t low =
      int64_t{1} << random.Between(0, static_cast<int64_t>(std::bit_width<uint64_t>(most)) - 1);
  return random.Between(low, std::min(2 * low - 1, most));
}

template <typename Range>
const auto& Pick(const Range& range, Random& random) {
  return range[random.Between(0, std::ssize(range) - 1)];
}

// Floats get either sign, a random mantissa and a magnitude in [1/4, 1) * 2^exponent, which must be
// in the type's normal range. Integers get any value of their type.
void FillRandom(HostTensor& tensor, Random& random, int exponent = 0);

inline constexpr int kPaletteSize = 256;

// Each element becomes one of the kPaletteSize elements of `palette`, which has the same type.
void FillFrom(HostTensor& tensor, const HostTensor& palette, Random& random);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_INPUTS_RANDOM_H_
