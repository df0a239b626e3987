// The elementwise functions, on scalars.

#ifndef TESSERA_REFERENCE_FUNCTIONS_H_
#define TESSERA_REFERENCE_FUNCTIONS_H_

#include "core/data_type.h"
#include "core/ops/elementwise.h"

namespace tessera::reference {

// Holds the product of any two 64-bit integers.
using Int128 = __int128;

inline double ToF32(double x) { return static_cast<float>(x); }

// The number of an integer type that has the same low bits.
double Wrapped(Int128 value, DataType type);

// The arguments are numbers that f32 holds.
double ApplyToReal(const Unary& op, double x);
double ApplyToReals(Binary::Function function, double a, double b);

// The arguments and the result are of `type`, an integer type or bool.
double ApplyToInteger(const Unary& op, DataType type, double x);
double ApplyToIntegers(const Binary& op, DataType type, double a, double b);

bool Holds(Relation::Function relation, double a, double b);
bool Holds(const Classify& op, double x);
double CastNumber(double x, DataType from, DataType to, bool saturate);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_FUNCTIONS_H_
