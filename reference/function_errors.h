// How far from a function's true result y, at x, a kernel's f32 result may be. 0 if it is exact.

#ifndef TESSERA_REFERENCE_FUNCTION_ERRORS_H_
#define TESSERA_REFERENCE_FUNCTION_ERRORS_H_

#include "core/ops/activation.h"
#include "core/ops/elementwise.h"

namespace tessera::reference {

// The spacing of f32 numbers at y.
double UlpOf(double y);

double ErrorOf(const Unary& op, double x, double y);
double ErrorOf(const Binary& op, double y);
double ActivationError(const Activation& activation, double x, double y);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_FUNCTION_ERRORS_H_
