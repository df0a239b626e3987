// The progress line of a sweep, with an estimate of the time left.

#ifndef TESSERA_CONFORMANCE_RUNNER_PROGRESS_H_
#define TESSERA_CONFORMANCE_RUNNER_PROGRESS_H_

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace tessera::runner {

// "0:07", "12:34" or "1:02:03".
inline std::string FormatClock(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return absl::StrFormat("%d:%02d", whole / 60, whole % 60);
  return absl::StrFormat("%d:%02d:%02d", whole / 3600, whole / 60 % 60, whole % 60);
}

struct Progress {
  std::string Line(double seconds) const {
    std::string line = absl::StrCat(done, total ? absl::StrCat("/", *total) : "", " cases, ",
                                    failed, " failed, ", FormatClock(seconds), " gone");
    // The first seconds go to starting the workers, and say little.
    if (share > 0 && share < 1 && seconds >= 5)
      absl::StrAppend(&line, ", about ", FormatClock(seconds * (1 - share) / share), " left");
    return line;
  }

  int64_t done = 0;
  int64_t failed = 0;
  std::optional<int64_t> total;
  double share = 0;  // Of the work that there was when the clock started.
};

}  // namespace tessera::runner

#endif  // TESSERA_CONFORMANCE_RUNNER_PROGRESS_H_
