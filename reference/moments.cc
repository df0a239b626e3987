#include "reference/moments.h"

#include "reference/summation.h"

namespace tessera::reference {

// The origin's own error cancels, as any origin gives the same result.
Moments::Moments(const Approximate& set, float epsilon) : origin_(Exact(set.value.head(1))) {
  const auto count = static_cast<double>(set.size());
  shifted_mean_ = SharedSum(set - origin_) / count;
  const Approximate centred = Centred(set);
  inverse_deviation_ = Rsqrt(SharedSum(centred * centred) / count + epsilon);
}

}  // namespace tessera::reference
