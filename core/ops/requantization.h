// Requantization: how an exact integer sum, with its bias added, becomes a u8, s8 or s16.
//
// Each output channel has its own factor. A sum that is an input has one scale, and b_scale is 1.
//   float          factor = f32(f32(a_scale * b_scale) / dst_scale). Round f32(sum) * factor, ties
//                  to even; add dst's zero point.
//   fixed_point    factor = f64(a_scale) * f64(b_scale) / f64(dst_scale) as a FixedPointFactor.
//                  Shift left (saturating), take the rounding doubling high product, shift right
//                  with ties away from zero; add dst's zero point.
//   integer_scale  ((sum + offset) * multiplier) >> shift, exactly, and rounding down. Scales and
//                  dst's zero point play no part.
// The result is then clamped to [min, max] and to dst's range.

#ifndef TESSERA_CORE_OPS_REQUANTIZATION_H_
#define TESSERA_CORE_OPS_REQUANTIZATION_H_

#include <cstdint>
#include <limits>

#include "absl/status/status.h"
#include "core/ops/operator.h"

namespace tessera {

struct Requantization {
  enum class Rule { kFloat, kFixedPoint, kIntegerScale };

  // Keys: rule, multiplier, shift, offset, min, max.
  void Visit(AttributeVisitor& visitor);
  absl::Status Validate() const;

  friend bool operator==(const Requantization&, const Requantization&) = default;

  Rule rule = Rule::kFloat;
  int64_t multiplier = 1;  // The next three are for kIntegerScale, and each fits 32 bits.
  int64_t shift = 0;       // 0 to 31.
  int64_t offset = 0;
  int64_t min = std::numeric_limits<int32_t>::min();
  int64_t max = std::numeric_limits<int32_t>::max();
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_REQUANTIZATION_H_
