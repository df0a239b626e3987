// Integer helpers for sizes, which are never negative.

#ifndef TESSERA_CORE_MATH_H_
#define TESSERA_CORE_MATH_H_

#include <cstdint>

namespace tessera {

constexpr int64_t CeilDiv(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr int64_t RoundUp(int64_t value, int64_t multiple) {
  return CeilDiv(value, multiple) * multiple;
}

constexpr bool IsPowerOfTwo(int64_t value) { return value > 0 && (value & (value - 1)) == 0; }

}  // namespace tessera

#endif  // TESSERA_CORE_MATH_H_
