// Sums whose terms a kernel may add in any order.

#ifndef TESSERA_REFERENCE_SUMMATION_H_
#define TESSERA_REFERENCE_SUMMATION_H_

#include <Eigen/Core>
#include <cstdint>

#include "reference/approximate.h"

namespace tessera::reference {

using RowMajorMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// What the bounds of one or more sums need to know of their terms.
struct Terms {
  Approximate sum;     // With the terms' own errors only.
  Numbers magnitude;   // The sum of their absolute values.
  int64_t count = 0;   // In each sum.
  bool whole = false;  // All are exact integers.
};

// The elements are the terms of one sum.
Terms Together(const Approximate& x);
// Each element is the one term of its own sum.
Terms Apart(const Approximate& x);
// Sum i has the elements up to i.
Terms Running(const Approximate& x);
// Sum i has the products of x with row i.
Terms Products(const Eigen::Ref<const RowMajorMatrix>& matrix, const Approximate& x);
Terms operator+(const Terms& a, const Terms& b);

// No term passes through more than `roundings`.
Approximate Total(const Terms& terms, int64_t roundings);
// In one chain, at worst.
Approximate Total(const Terms& terms);

// The longest chain of additions in a sum that kernels share out when it is long.
int64_t SharedDepth(int64_t count);
Approximate SharedSum(const Approximate& x);

// A power of two that brings values up to `largest` to where f32 holds their squares, and `epsilon`
// with them. Kernels scale a sum of squares by one, so its bound knows no overflow or underflow.
double ScaleForSquares(double largest, float epsilon = 0);

// The exponentials of a set's values less its greatest, a piece of the set at a time. The greatest
// element's own 1 is left to Log1p, so that the bound of a logarithm near 0 is relative.
class OtherPowers {
 public:
  Approximate operator()(const Approximate& exponents);

 private:
  bool skipped_ = false;
};

// In each step of a sum of exponentials that is rescaled whenever its greatest exponent grows.
inline constexpr int64_t kOnlineRoundings = 10;

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_SUMMATION_H_
