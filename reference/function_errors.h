// The tolerance of each elementwise function: how far a kernel's f32 result may be from the true
// result y, at the argument x. It is 0 where the result must be exact.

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
