#include "reference/moments.h"

#include <cmath>

#include "reference/summation.h"

namespace tessera::reference {
namespace {

Approximate WithUniformError(const Approximate& x, double error) {
  return WithExtraError(x, Numbers::Constant(1, error));
}

}  // namespace

// The estimate's own error cancels, as any origin gives the same result. It only makes the numbers
// that are rounded a little larger.
Moments::Moments(const Approximate& group, float epsilon, Author author)
    : origin_(group.value.mean()) {
  const auto count = static_cast<double>(group.size());
  const double share_lost = static_cast<double>(ParallelSumDepth(group.size()) + 8) * kRounding;
  drift_ = share_lost * (group.value - group.value[0]).abs().mean() + 2 * group.error.maxCoeff() +
           kRounding * std::abs(origin_);
  rest_ = WithUniformError(ParallelSum(Shifted(group), author) / count, share_lost * drift_);
  if (author == Author::kAnyone) {
    // They may also scale the mean and the element apart, and subtract afterwards.
    rest_ = WithUniformError(
        rest_, ParallelSum(group, author).error[0] / count + 4 * kRounding * std::abs(origin_));
  }

  const Numbers distances = (group.value - origin_).abs();
  scale_ = ScaleForSquares(distances.maxCoeff(), epsilon);
  const Approximate centred = Scaled(Centred(group), scale_);
  // Kernels square before they take off the rest, and then subtract its square.
  const double cancelled = share_lost * drift_ * (3 * drift_ + 2 * distances.mean());
  const Approximate variance =
      WithUniformError(ParallelSum(centred * centred, author) / count, cancelled * scale_ * scale_);
  scaled_inverse_ = Rsqrt(Max(variance, 0) + epsilon * scale_ * scale_);
}

Approximate Moments::mean() const {
  const Approximate origin = Exact(Numbers::Constant(1, origin_));
  return std::isfinite(origin_) ? origin + rest_ : origin;
}

Approximate Moments::Shifted(const Approximate& x) const {
  return WithUniformError(WithRoundings({x.value - origin_, x.error}, 1), kRounding * drift_);
}

}  // namespace tessera::reference
