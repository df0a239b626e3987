// Scales for requantized cases, as values for a case line.

#ifndef TESSERA_CONFORMANCE_SUITES_QUANTIZATION_SCALES_H_
#define TESSERA_CONFORMANCE_SUITES_QUANTIZATION_SCALES_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tessera::conformance {

// One scale for each channel, from `largest` down to half of it. With `powers_of_two` only those
// two are used, so that a factor which makes ties still does on every channel.
inline std::string ChannelScales(double largest, int64_t channels, bool powers_of_two) {
  // A prime period, so that no tile's columns all get the same scales as the next tile's.
  constexpr int kPeriod = 7;
  std::vector<double> scales(std::max<int64_t>(channels, 1));
  for (size_t i = 0; i < scales.size(); ++i) {
    const auto phase = static_cast<int>(i % kPeriod);
    scales[i] = largest * (powers_of_two ? 1 - phase % 2 * 0.5 : 1 - phase * 0.08);
  }
  return absl::StrJoin(scales, ",");
}

// The scales of two operands and of dst. With `ties` the factor is a power of two, so that sums
// often fall halfway between two outputs. Otherwise it has all its bits, and spreads sums of
// full-range operands over an 8-bit output.
inline std::string ScaleWords(absl::string_view lhs, absl::string_view rhs, int64_t terms,
                              int64_t channels, bool ties) {
  const double lhs_scale = ties ? 0.5 : 0.0217;
  const double rhs_scale = ties ? 0.25 : 0.0113;
  const double factor = ties ? 0.25 : 1 / (110 * std::sqrt(terms));
  return absl::StrCat(lhs, "_scale=", lhs_scale, " dst_scale=", lhs_scale * rhs_scale / factor, " ",
                      rhs, "_scale=", ChannelScales(rhs_scale, channels, /*powers_of_two=*/ties));
}

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SUITES_QUANTIZATION_SCALES_H_
