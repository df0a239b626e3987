// How far a correct kernel can be from the exact result. docs/reference/conformance.md derives each
// bound.

#ifndef TESSERA_CONFORMANCE_CHECK_BOUNDS_H_
#define TESSERA_CONFORMANCE_CHECK_BOUNDS_H_

#include <cstdint>

#include "cl/abi/recipe.h"
#include "core/data_type.h"
#include "core/host_tensor.h"
#include "core/ops/activation.h"
#include "reference/reference.h"

namespace tessera::conformance {

// However long a sum is, no accumulator may take more terms than this: in full f32, and otherwise.
inline constexpr int64_t kLongestF32Chain = 8192;
inline constexpr int64_t kLongestCoarseChain = 32768;

// The error of a sum before its activation. The default is that of an exact sum.
struct SumBound {
  static SumBound Of(int64_t terms, DataType operands, const Numerics& numerics);

  double worst = 0;  // Times the sum of the terms' magnitudes. Holds for any data.
  double rms = 0;    // Times the root of the sum of their squares. Holds for random signs.
};

// Makes the bounds of `expected` those of a result that is computed through a transform.
void AddTransformError(const TransformError& error, const HostTensors& inputs,
                       reference::Expected& expected);

// The most by which an activation can magnify an error in its argument.
double SlopeOf(const Activation& activation);

// To nearest even. Other types than floats leave the value as it is.
double RoundTo(DataType type, double value);

// The distance from `exact` to the nearest number that rounds to `stored` in a float type. The
// error before that rounding was at least this.
double ErrorBeforeRounding(DataType type, double stored, double exact);

// How far the RMS of `count` errors may exceed its expected value by chance, as a factor.
double RmsAllowance(int64_t count);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_BOUNDS_H_
