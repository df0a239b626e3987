#include "core/quantization.h"

#include <cmath>

namespace tessera {

FixedPointFactor ToFixedPoint(double factor, int least_shift) {
  int shift = 0;
  int64_t multiplier = std::llround(std::ldexp(std::frexp(factor, &shift), 31));
  if (multiplier == int64_t{1} << 31) {
    multiplier /= 2;
    ++shift;
  }
  if (shift < least_shift) return {};
  return {.multiplier = static_cast<int32_t>(multiplier), .shift = shift};
}

}  // namespace tessera
