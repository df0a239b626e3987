// Complex arithmetic, and short transforms in registers, which every kind of pass is made of.

#ifndef TESSERA_CL_OPS_FFT_BUTTERFLIES_H_
#define TESSERA_CL_OPS_FFT_BUTTERFLIES_H_

#include <cstdint>
#include <vector>

#include "cl/abi/recipe.h"
#include "cl/writer/kernel_writer.h"

namespace tessera::fft {

struct Complex {
  writer::Tile re;
  writer::Tile im;
};

Complex Let(writer::KernelWriter& w, const Complex& z);
Complex operator*(const Complex& a, const Complex& b);

// In rising order. Any factor that no radix covers is left out.
std::vector<int> PrimeFactors(int64_t length);
// Few and nearly equal factors of a length that PrimeFactors covers, the greatest first. Each is a
// prime or at most `most`.
std::vector<int> EvenFactors(int64_t length, int most);
int64_t ProductOf(const std::vector<int>& factors);
// 2 pi step / steps.
double Angle(int64_t step, int64_t steps);

// Of a few values, which may be vectors.
std::vector<Complex> Dft(writer::KernelWriter& w, const std::vector<Complex>& x);

bool HasTemporary(const Recipe& recipe, const TensorView& temporary);
// A table of [radix, span, 2]: the roots of unity that join `radix` transforms of length `span`.
// They are rounded from f64.
TensorView AddTwiddles(Recipe& recipe, int radix, int64_t span);

}  // namespace tessera::fft

#endif  // TESSERA_CL_OPS_FFT_BUTTERFLIES_H_
