// Tells a slowdown from noise, in the times of two runs.
//
//   const SlowdownTest test(pairs);
//   if (test.IsSlower(pairs[0])) ...
//
// A case's own samples show only the noise of a few milliseconds. Other work on the machine lasts
// longer, and may slow them all alike. But it starts or stops in the middle of some cases, so a
// run's noisiest cases show how much it can add to any.

#ifndef TESSERA_CONFORMANCE_REPORT_SLOWDOWNS_H_
#define TESSERA_CONFORMANCE_REPORT_SLOWDOWNS_H_

#include <optional>
#include <span>

#include "conformance/check/result.h"

namespace tessera::conformance {

struct TimePair {
  double ratio() const { return after.us / before.us; }

  KernelTime before;
  KernelTime after;
};

class SlowdownTest {
 public:
  // `pairs` are all cases that both runs timed. Their times are above zero. Unless `factor` is
  // given, it follows from their noise.
  explicit SlowdownTest(std::span<const TimePair> pairs, std::optional<double> factor = {});

  // No case is slower unless its time grew by more than this.
  double factor() const { return factor_; }
  bool IsSlower(const TimePair& pair) const;

 private:
  double factor_;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_SLOWDOWNS_H_
