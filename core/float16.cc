#include "core/float16.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tessera {
namespace {

// Rounds to a 16-bit format with one sign bit and `kFraction` fraction bits.
template <int kFraction>
uint16_t Narrow(double value) {
  constexpr int kBias = (1 << (14 - kFraction)) - 1;
  constexpr uint64_t kInfinity = uint64_t{2 * kBias + 1} << kFraction;
  constexpr uint64_t kLeadingBit = uint64_t{1} << 52;

  const auto bits = std::bit_cast<uint64_t>(value);
  const uint64_t sign = (bits >> 48) & 0x8000;
  if (std::isnan(value)) return static_cast<uint16_t>(sign | kInfinity | 1 << (kFraction - 1));

  // Subnormal results share the least exponent, and drop more bits instead.
  const int exponent = static_cast<int>((bits >> 52) & 0x7ff) - 1023 + kBias;
  const int kept_exponent = std::max(exponent, 1);
  const int dropped = std::min(52 - kFraction + kept_exponent - exponent, 63);
  const uint64_t significand = (bits & (kLeadingBit - 1)) | kLeadingBit;
  const uint64_t odd = (significand >> dropped) & 1;
  const uint64_t rounded = (significand + (uint64_t{1} << (dropped - 1)) - 1 + odd) >> dropped;
  // The leading bit, and any carry out of the fraction, add to the exponent field.
  const uint64_t magnitude = (static_cast<uint64_t>(kept_exponent - 1) << kFraction) + rounded;
  return static_cast<uint16_t>(sign | std::min(magnitude, kInfinity));
}

}  // namespace

float HalfToFloat(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t magnitude = bits & 0x7fffU;
  if (magnitude < 0x400) {
    const float subnormal = static_cast<float>(magnitude) * 0x1p-24F;
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(subnormal));
  }
  const uint32_t added_exponent = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
  return std::bit_cast<float>(sign | ((magnitude << 13) + (added_exponent << 23)));
}

uint16_t RoundToHalf(double value) { return Narrow<10>(value); }

float BFloat16ToFloat(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

uint16_t RoundToBFloat16(double value) { return Narrow<7>(value); }

}  // namespace tessera
