#include "conformance/suites/scales.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"

namespace tessera::conformance {

std::string ChannelScales(double largest, int64_t channels, bool powers_of_two) {
  // A prime period, so that no tile's columns all get the same scales as the next tile's.
  constexpr int kPeriod = 7;
  std::vector<double> scales(std::max<int64_t>(channels, 1));
  for (size_t i = 0; i < scales.size(); ++i) {
    const auto phase = static_cast<int>(i % kPeriod);
    scales[i] = largest * (powers_of_two ? 1 - phase % 2 * 0.5 : 1 - phase * 0.08);
  }
  return absl::StrJoin(scales, ",");
}

}  // namespace tessera::conformance
