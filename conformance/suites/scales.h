// Scales for requantized cases, as values for a case line.

#ifndef TESSERA_CONFORMANCE_SUITES_SCALES_H_
#define TESSERA_CONFORMANCE_SUITES_SCALES_H_

#include <cstdint>
#include <string>

namespace tessera::conformance {

// One scale for each channel, from `largest` down to half of it. With `powers_of_two` only those
// two are used, so that a factor which makes ties still does on every channel.
std::string ChannelScales(double largest, int64_t channels, bool powers_of_two);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SUITES_SCALES_H_
