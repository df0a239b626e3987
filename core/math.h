// Integer helpers for sizes, which are never negative.

#ifndef TESSERA_CORE_MATH_H_
#define TESSERA_CORE_MATH_H_

#include <cstdint>
#include <limits>
#include <span>

namespace tessera {

constexpr int64_t CeilDiv(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr int64_t RoundUp(int64_t value, int64_t multiple) {
  return CeilDiv(value, multiple) * multiple;
}

constexpr bool IsPowerOfTwo(int64_t value) { return value > 0 && (value & (value - 1)) == 0; }

// These saturate at the largest int64_t, so that one comparison afterwards finds any overflow.
constexpr int64_t SaturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? std::numeric_limits<int64_t>::max() : sum;
}

constexpr int64_t SaturatingMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<int64_t>::max() : product;
}

constexpr int64_t SaturatingProduct(std::span<const int64_t> values) {
  int64_t product = 1;
  for (const int64_t value : values) product = SaturatingMultiply(product, value);
  return product;
}

// A negative axis counts from the innermost, which is -1.
constexpr int AxisIndex(int64_t axis, int rank) {
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

constexpr bool HasAxis(std::span<const int64_t> axes, int axis, int rank) {
  for (const int64_t listed : axes) {
    if (AxisIndex(listed, rank) == axis) return true;
  }
  return false;
}

}  // namespace tessera

#endif  // TESSERA_CORE_MATH_H_
