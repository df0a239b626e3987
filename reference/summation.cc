#include "reference/summation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tessera::reference {
namespace {

Numbers SumOf(const Numbers& x) { return Numbers::Constant(1, x.sum()); }

Numbers PartialSums(const Numbers& x) {
  Numbers sums(x.size());
  std::partial_sum(x.begin(), x.end(), sums.begin());
  return sums;
}

bool AreWhole(const Approximate& x) {
  return (x.error == 0).all() && (x.value == x.value.floor()).all();
}

SumTerms Combined(const Approximate& x, Numbers (*combine)(const Numbers&)) {
  return {{combine(x.value), combine(x.error)}, combine(x.value.abs()), x.size(), AreWhole(x)};
}

}  // namespace

SumTerms OneSumOf(const Approximate& x) { return Combined(x, SumOf); }

SumTerms SeparateSumsOf(const Approximate& x) { return {x, x.value.abs(), 1, AreWhole(x)}; }

SumTerms PrefixSumsOf(const Approximate& x) { return Combined(x, PartialSums); }

SumTerms DotProductsOf(const Eigen::Ref<const RowMajorMatrix>& matrix, const Approximate& x) {
  const Numbers sizes = x.value.abs();
  SumTerms terms = {Zeros(matrix.rows()), Numbers(matrix.rows()), x.size()};
  for (int64_t i = 0; i < matrix.rows(); ++i) {
    const auto row = matrix.row(i).transpose().array();
    terms.sum.value[i] = (row * x.value).sum();
    terms.magnitude[i] = (row.abs() * sizes).sum();
    terms.sum.error[i] = (row.abs() * x.error).sum();
  }
  return terms;
}

SumTerms operator+(const SumTerms& a, const SumTerms& b) {
  return {{a.sum.value + b.sum.value, a.sum.error + b.sum.error},
          a.magnitude + b.magnitude,
          a.count + b.count,
          a.whole && b.whole};
}

Approximate Total(const SumTerms& terms, int64_t roundings) {
  const double share = std::expm1(static_cast<double>(roundings) * kRounding);
  const Numbers reach = terms.magnitude + terms.sum.error;
  const Numbers error = share * reach + static_cast<double>(terms.count) * kFlushed;
  return WithExtraError(terms.sum, (reach <= (terms.whole ? 0x1p24 : 0)).select(0, error));
}

Approximate Total(const SumTerms& terms) { return Total(terms, terms.count); }

int64_t ParallelSumDepth(int64_t count) { return std::min(count, 1100 + count / 1024); }

Approximate ParallelSum(const Approximate& x, Author author) {
  return Total(OneSumOf(x), SumDepth(author, x.size()).Add(x.value).roundings());
}

SumDepth& SumDepth::Add(const Numbers& terms) {
  if (author_ == Author::kTessera) return *this;
  for (const double term : terms) {
    rounded_ += static_cast<float>(term);
    exact_ += term;
    magnitude_ += std::abs(term);
    if (std::isfinite(rounded_) && magnitude_ > kFlushed)
      lost_ = std::max(lost_, std::abs(rounded_ - exact_) / magnitude_);
  }
  return *this;
}

int64_t SumDepth::roundings() const {
  if (author_ == Author::kTessera) return ParallelSumDepth(count_);
  // That is over 5 standard deviations, even if every partial sum is as large as the magnitude.
  const auto independent = static_cast<int64_t>(3 * std::sqrt(static_cast<double>(count_)));
  return std::min(count_, std::min(independent, ParallelSumDepth(count_)) +
                              static_cast<int64_t>(2 * lost_ / kRounding));
}

Approximate Squares(const Approximate& x, Author author) {
  Approximate squares = x * x;
  if (author == Author::kTessera) return squares;
  const auto overflows = (squares.value.isInf() && x.value.isFinite()).eval();
  return {overflows.select(1, squares.value), overflows.select(HUGE_VAL, squares.error)};
}

Approximate LogOfOnePlus(const Approximate& x, int64_t count, Author author) {
  if (author == Author::kTessera) return Log1p(x);
  // Each addition to a sum that holds the 1 loses at most half its ULP, and at most the term.
  const auto additions = static_cast<double>(ParallelSumDepth(count));
  return Log1p(WithExtraError(x, kRounding + x.value.min(additions * kRounding)));
}

double ScaleForSquares(double largest, float epsilon) {
  const double size = std::max(largest, std::sqrt(double{epsilon}));
  const bool extreme = std::isnormal(size) && std::abs(std::ilogb(size)) > 30;
  return extreme ? std::ldexp(1.0, -std::ilogb(size)) : 1;
}

Approximate ExpWithoutMax::operator()(const Approximate& exponents) {
  Approximate powers = Exp(exponents);
  for (int64_t i = 0; i < powers.size() && !skipped_; ++i) {
    skipped_ = exponents.value[i] == 0;
    if (skipped_) powers.SetPart(i, 0);
  }
  return powers;
}

}  // namespace tessera::reference
