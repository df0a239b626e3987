#include "cl/ops/elementwise/f64_casts.h"

#include <cstdint>

#include "cl/writer/operations.h"

namespace tessera {
namespace {

using writer::KernelWriter;
using writer::Tile;
using enum DataType;

// The bits of a fraction, and the bias of an exponent.
constexpr int kF64Fraction = 52;
constexpr int kF64Bias = 1023;
constexpr int kF32Fraction = 23;
constexpr int kF32Bias = 127;
constexpr int kExtraBits = kF64Fraction - kF32Fraction;
constexpr int64_t kF64Infinity = int64_t{0x7ff} << kF64Fraction;
constexpr int64_t kF32Infinity = int64_t{0xff} << kF32Fraction;

Tile Long(int64_t value) { return Tile::Integer(kS64, value); }

// x / 2^shift to the nearest even, for an s64 below 2^62 and a shift from 1 to 62.
Tile RoundedShift(const Tile& x, const Tile& shift) {
  return (x + ((Long(1) << (shift - 1)) - 1) + ((x >> shift) & 1)) >> shift;
}

// The bits of magnitude * 2^exponent, for a u64 and an s64 that give a normal number or 0.
Tile PositiveF64(KernelWriter& w, const Tile& magnitude, Tile exponent) {
  Tile leading = magnitude;
  for (int step = 32; step > 0; step /= 2) {
    const Tile room = w.Let("room", (leading >> (64 - step)) == 0);
    leading = w.Let("leading", Select(room, leading << step, leading));
    exponent = w.Let("exponent", Select(room, exponent - step, exponent));
  }
  // A sticky bit stands for the two that make way. The leading one then adds to the exponent.
  const Tile kept = w.Let("kept", Cast((leading >> 2) | Min(leading & 3, 1), kS64));
  const Tile bits =
      ((exponent + (kF64Bias + 62)) << kF64Fraction) + RoundedShift(kept, Long(61 - kF64Fraction));
  return Select(magnitude == 0, Long(0), bits);
}

Tile WithSign(const Tile& negative, const Tile& positive) {
  return Reinterpret(positive | Select(negative, Long(INT64_MIN), Long(0)), kU64);
}

}  // namespace

Tile CastToF64(KernelWriter& w, const Tile& x) {
  if (x.dtype() != kF32) {
    const Tile value = w.Let("value", Cast(x, kS64));
    const Tile bits = Reinterpret(value, kU64);
    const Tile magnitude = w.Let("magnitude", Select(value < 0, ~bits + 1, bits));
    return WithSign(value < 0, PositiveF64(w, magnitude, Long(0)));
  }
  const Tile bits = w.Let("bits", Cast(Reinterpret(x, kS32), kS64));
  const Tile exponent = w.Let("exponent", (bits >> kF32Fraction) & 0xff);
  const Tile fraction = w.Let("fraction", bits & ((1 << kF32Fraction) - 1));
  const Tile significand =
      w.Let("significand", Cast(fraction | (Min(exponent, 1) << kF32Fraction), kU64));
  const Tile finite = PositiveF64(w, significand, Max(exponent, 1) - (kF32Bias + kF32Fraction));
  return WithSign(bits < 0,
                  Select(exponent == 0xff, (fraction << kExtraBits) | kF64Infinity, finite));
}

Tile CastFromF64(KernelWriter& w, const Tile& bits, DataType type) {
  const Tile negative = Reinterpret(bits, kS64) < 0;
  const Tile magnitude = w.Let("magnitude", Reinterpret(bits, kS64) & INT64_MAX);
  if (type == kBool) return magnitude != 0;
  const Tile is_nan = magnitude > kF64Infinity;
  // A subnormal gets a leading one too, and is still far too small to count.
  constexpr int64_t kOne = int64_t{1} << kF64Fraction;
  const Tile significand = w.Let("significand", (magnitude & (kOne - 1)) | kOne);
  const Tile exponent = w.Let("exponent", (magnitude >> kF64Fraction) - kF64Bias);
  if (IsFloat(type)) {
    const Tile above_least = w.Let("above_least", exponent + (kF32Bias - 1));
    const Tile shift = w.Let("shift", Clamp(-above_least, 0, 30) + kExtraBits);
    const Tile rounded = (Max(above_least, 0) << kF32Fraction) + RoundedShift(significand, shift);
    const Tile positive =
        Select(is_nan, Long(kF32Infinity | (1 << (kF32Fraction - 1))), Min(rounded, kF32Infinity));
    return Reinterpret(Cast(positive | Select(negative, Long(INT32_MIN), Long(0)), kS32), kF32);
  }
  const Tile whole = w.Let("whole", (significand << 10) >> Clamp(62 - exponent, 0, 63));
  const Tile value = Select(exponent > 62, Select(negative, Long(INT64_MIN), Long(INT64_MAX)),
                            Select(negative, -whole, whole));
  return SaturateCast(w.Let("value", Select(is_nan, Long(0), value)), type);
}

}  // namespace tessera
