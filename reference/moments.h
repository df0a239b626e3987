// The mean and variance of a layer norm, with the error bounds of the algorithm that kernels use.

#ifndef TESSERA_REFERENCE_MOMENTS_H_
#define TESSERA_REFERENCE_MOMENTS_H_

#include "reference/approximate.h"
#include "reference/reference.h"

namespace tessera::reference {

// Kernels subtract an estimate of the mean before they sum. So neither a large mean nor an outlier
// widens the bound of the other elements. Other libraries sum the elements as they are.
class Moments {
 public:
  Moments(const Approximate& group, float epsilon, Author author);

  Approximate mean() const;
  Approximate inverse_deviation() const {
    return WithRoundings(Scaled(scaled_inverse_, scale_), 1);
  }
  Approximate Standardized(const Approximate& x) const {
    return Scaled(Centred(x), scale_) * scaled_inverse_;
  }

 private:
  Approximate Shifted(const Approximate& x) const;
  Approximate Centred(const Approximate& x) const { return Shifted(x) - rest_; }

  double origin_;     // The exact mean.
  double drift_ = 0;  // How far a kernel's estimate may be from it.
  Approximate rest_;  // The mean after the shift, which is 0 apart from its error.
  double scale_ = 1;  // Of the values that are squared.
  Approximate scaled_inverse_;
};

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_MOMENTS_H_
