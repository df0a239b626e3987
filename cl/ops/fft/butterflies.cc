#include "cl/ops/fft/butterflies.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <ranges>
#include <utility>

namespace tessera::fft {
namespace {

using writer::KernelWriter;
using Values = std::vector<Complex>;

Complex operator+(const Complex& a, const Complex& b) { return {a.re + b.re, a.im + b.im}; }
Complex operator-(const Complex& a, const Complex& b) { return {a.re - b.re, a.im - b.im}; }
Complex TimesMinusI(const Complex& z) { return {z.im, -z.re}; }
Complex AddMultiple(const Complex& sum, double factor, const Complex& z) {
  return {MultiplyAdd(z.re, factor, sum.re), MultiplyAdd(z.im, factor, sum.im)};
}

// z * exp(-2 pi i step / steps). Quarter turns are exact.
Complex Rotate(KernelWriter& w, Complex z, int step, int steps) {
  if (4 * step % steps != 0) {
    return Let(w, z * Complex{std::cos(Angle(step, steps)), -std::sin(Angle(step, steps))});
  }
  for (int turn = 0; turn < 4 * step / steps; ++turn) z = TimesMinusI(z);
  return Let(w, z);
}

// Values t and n - t meet the same cosine and opposite sines, as do frequencies f and n - f.
Values PrimeDft(KernelWriter& w, const Values& x) {
  const auto n = static_cast<int>(x.size());
  if (n == 2) return {Let(w, x[0] + x[1]), Let(w, x[0] - x[1])};
  Values sums(n);
  Values differences(n);
  Values y(n, x[0]);
  for (int t = 1; 2 * t < n; ++t) {
    sums[t] = Let(w, x[t] + x[n - t]);
    differences[t] = Let(w, x[t] - x[n - t]);
    y[0] = Let(w, y[0] + sums[t]);
  }
  for (int f = 1; 2 * f < n; ++f) {
    Complex even = x[0];
    Complex odd = {0.0, 0.0};
    for (int t = 1; 2 * t < n; ++t) {
      even = Let(w, AddMultiple(even, std::cos(Angle(f * t, n)), sums[t]));
      odd = Let(w, AddMultiple(odd, std::sin(Angle(f * t, n)), differences[t]));
    }
    y[f] = Let(w, even + TimesMinusI(odd));
    y[n - f] = Let(w, even - TimesMinusI(odd));
  }
  return y;
}

}  // namespace

Complex Let(KernelWriter& w, const Complex& z) { return {w.Let("re", z.re), w.Let("im", z.im)}; }

Complex operator*(const Complex& a, const Complex& b) {
  return {MultiplyAdd(a.re, b.re, -(a.im * b.im)), MultiplyAdd(a.re, b.im, a.im * b.re)};
}

std::vector<int> PrimeFactors(int64_t length) {
  std::vector<int> factors;
  for (const int prime : {2, 3, 5, 7}) {
    for (; length % prime == 0; length /= prime) factors.push_back(prime);
  }
  return factors;
}

std::vector<int> EvenFactors(int64_t length, int most) {
  const std::vector<int> primes = PrimeFactors(length);
  for (size_t count = 1;; ++count) {
    std::vector<int64_t> factors(count, 1);
    for (const int prime : std::views::reverse(primes)) *std::ranges::min_element(factors) *= prime;
    std::ranges::sort(factors, std::greater());
    if (factors[0] <= most || count >= primes.size()) return {factors.begin(), factors.end()};
  }
}

int64_t ProductOf(const std::vector<int>& factors) {
  return std::accumulate(factors.begin(), factors.end(), int64_t{1}, std::multiplies());
}

double Angle(int64_t step, int64_t steps) {
  return 2 * std::numbers::pi * static_cast<double>(step) / static_cast<double>(steps);
}

// Cooley and Tukey's recursion, unrolled in registers.
Values Dft(KernelWriter& w, const Values& x) {
  const auto n = static_cast<int>(x.size());
  if (n == 1) return x;
  const int prime = PrimeFactors(n).front();
  const int rest = n / prime;
  std::vector<Values> parts(prime);
  for (int t = 0; t < n; ++t) parts[t % prime].push_back(x[t]);
  for (Values& part : parts) part = Dft(w, part);
  Values y(n);
  for (int f = 0; f < rest; ++f) {
    Values column;
    for (int p = 0; p < prime; ++p) column.push_back(Rotate(w, parts[p][f], p * f, n));
    column = PrimeDft(w, column);
    for (int p = 0; p < prime; ++p) y[f + p * rest] = column[p];
  }
  return y;
}

bool HasTemporary(const Recipe& recipe, const TensorView& temporary) {
  return std::ranges::count(recipe.temporaries, temporary.source, &Temporary::name) > 0;
}

TensorView AddTwiddles(Recipe& recipe, int radix, int64_t span) {
  TensorView table{absl::StrCat("twiddles_", radix, "x", span), {DataType::kF32, {radix, span, 2}}};
  if (HasTemporary(recipe, table)) return table;
  HostTensor roots(DataType::kF32, table.info.shape);
  for (int64_t i = 0; i < radix * span; ++i) {
    const double angle = Angle(i / span * (i % span), radix * span);
    roots.Set(2 * i, std::cos(angle));
    roots.Set(2 * i + 1, -std::sin(angle));
  }
  recipe.temporaries.push_back({table.source, table.info, true, std::move(roots)});
  return table;
}

}  // namespace tessera::fft
