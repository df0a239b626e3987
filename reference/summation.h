// Error bounds for sums, which hold in whatever order a kernel adds the terms.
//
// First collect the terms, then take their Total:
//
//   const Approximate sum_of_squares = Total(OneSumOf(x * x));
//   const Approximate layer = Total(DotProductsOf(weights, x) + SeparateSumsOf(bias));

#ifndef TESSERA_REFERENCE_SUMMATION_H_
#define TESSERA_REFERENCE_SUMMATION_H_

#include <Eigen/Core>
#include <cstdint>

#include "reference/approximate.h"
#include "reference/reference.h"

namespace tessera::reference {

using RowMajorMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A summary of the terms of one or more sums. Adding two joins their terms, sum by sum.
struct SumTerms {
  Approximate sum;     // With the terms' own errors only.
  Numbers magnitude;   // The sum of their absolute values.
  int64_t count = 0;   // In each sum.
  bool whole = false;  // All are exact integers.
};

// The elements are the terms of one sum.
SumTerms OneSumOf(const Approximate& x);
// Each element is the one term of its own sum.
SumTerms SeparateSumsOf(const Approximate& x);
// Sum i has the elements up to i.
SumTerms PrefixSumsOf(const Approximate& x);
// Sum i has the products of x with row i.
SumTerms DotProductsOf(const Eigen::Ref<const RowMajorMatrix>& matrix, const Approximate& x);
SumTerms operator+(const SumTerms& a, const SumTerms& b);

// The sums with their bounds, where no term passes through more than `roundings` additions.
Approximate Total(const SumTerms& terms, int64_t roundings);
// The same for the worst order, in which all terms are added in one chain.
Approximate Total(const SumTerms& terms);

// The longest chain of additions that a kernel may use. It must split a long sum among work-items.
int64_t ParallelSumDepth(int64_t count);
Approximate ParallelSum(const Approximate& x, Author author);

// The roundings to allow a long sum, whose terms may come in several calls. Tessera's kernels get
// ParallelSumDepth. Another library may add all in one chain, as NumPy does along an outer axis,
// and the worst case of that would hide real faults. So it gets what independent roundings add up
// to, and twice what such a chain loses on the data at hand, where repeated values round alike.
class SumDepth {
 public:
  SumDepth(Author author, int64_t count) : author_(author), count_(count) {}

  SumDepth& Add(const Numbers& terms);
  int64_t roundings() const;

 private:
  Author author_;
  int64_t count_;
  float rounded_ = 0;
  double exact_ = 0;
  double magnitude_ = 0;
  double lost_ = 0;  // The most that the chain has lost, as a share of the magnitude.
};

// For squares that other libraries may keep in range, where Tessera's overflow. Those have no
// bound.
Approximate Squares(const Approximate& x, Author author);

// Of a sum `x` of `count` terms. Tessera takes log1p, but others may add the terms to the 1.
Approximate LogOfOnePlus(const Approximate& x, int64_t count, Author author);

// A power of two that brings values up to `largest` to where f32 holds their squares, and `epsilon`
// with them. Kernels scale a sum of squares by one, so its bound knows no overflow or underflow.
double ScaleForSquares(double largest, float epsilon = 0);

// For log-sum-exp: exp(x - max) of a group's elements, which may come in several calls. The
// maximum's own term, 1, is replaced by 0 and left to Log1p, so that a logarithm near 0 has a
// relative bound.
class ExpWithoutMax {
 public:
  Approximate operator()(const Approximate& exponents);

 private:
  bool skipped_ = false;
};

// The roundings in each step of an online softmax, which rescales its sum whenever the maximum
// grows.
inline constexpr int64_t kOnlineRoundings = 10;

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_SUMMATION_H_
