// Interpolation as a weighted sum of taps, which resizing and sampling share.

#ifndef TESSERA_REFERENCE_TAPS_H_
#define TESSERA_REFERENCE_TAPS_H_

#include <cstdint>

#include "reference/approximate.h"

namespace tessera::reference {

// By default, the one tap of no axes.
struct Taps {
  // Each pair of one of these and one of `inner`, which lie along a further axis of `size`.
  Taps Times(const Taps& inner, int64_t size) const;

  Indices positions = Indices::Zero(1);  // Row-major.
  Approximate weights = 1;
};

// Keys' cubic convolution kernel at each distance d up to 2, in factored form. It is given d,
// |1 - d| and 2 - d, since kernels may find each without the others' errors.
Approximate CubicWeights(double a, const Approximate& d, const Approximate& to_one,
                         const Approximate& to_two);
// The same, where each of the three has so many roundings.
Approximate CubicWeights(double a, const Numbers& d, double roundings);

// How far off other libraries may find a position, which they compute in f32.
double OthersPositionError(double position);

// The nearest f32, for the steps of a position that an operator defines in f32.
inline double InF32(double x) { return static_cast<float>(x); }

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_TAPS_H_
