// The statistics of a layer norm, by the steps that kernels take.

#ifndef TESSERA_REFERENCE_MOMENTS_H_
#define TESSERA_REFERENCE_MOMENTS_H_

#include "reference/approximate.h"

namespace tessera::reference {

// Everything is measured from the set's first element, so that a large mean costs no accuracy.
class Moments {
 public:
  Moments(const Approximate& set, float epsilon);

  Approximate mean() const { return origin_ + shifted_mean_; }
  const Approximate& inverse_deviation() const { return inverse_deviation_; }
  Approximate Standardized(const Approximate& x) const { return Centred(x) * inverse_deviation_; }

 private:
  Approximate Centred(const Approximate& x) const { return x - origin_ - shifted_mean_; }

  Approximate origin_;
  Approximate shifted_mean_;
  Approximate inverse_deviation_;
};

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_MOMENTS_H_
