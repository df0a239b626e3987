// Counts a run's skipped cases by reason.
//
//   SkipReasonOf("the device lacks allocations of 4096 f16 elements");
//   // "the device lacks allocations of N f16 elements"

#ifndef TESSERA_CONFORMANCE_REPORT_SKIPS_H_
#define TESSERA_CONFORMANCE_REPORT_SKIPS_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "conformance/check/result.h"

namespace tessera::conformance {

// The message with N for each number or shape. Digits within a name stay.
std::string SkipReasonOf(absl::string_view message);

struct SkipCount {
  std::string reason;  // The message itself, if it is the same for all.
  int64_t cases = 0;
};

// The commonest reason is first.
std::vector<SkipCount> CountSkips(std::span<const Result* const> results);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_SKIPS_H_
