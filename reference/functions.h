// The elementwise functions, on single numbers.

#ifndef TESSERA_REFERENCE_FUNCTIONS_H_
#define TESSERA_REFERENCE_FUNCTIONS_H_

#include "core/data_type.h"
#include "core/ops/elementwise.h"

namespace tessera::reference {

// Holds the product of any two 64-bit integers.
using Wide = __int128;

inline double ToF32(double x) { return static_cast<float>(x); }

// The number of an integer type that has the same low bits.
double Wrapped(Wide value, DataType type);

// The arguments are numbers that f32 holds.
double OfReal(const Unary& op, double x);
double OfReals(Binary::Function function, double a, double b);

// The arguments and the result are of `type`, an integer type or bool.
double OfInteger(const Unary& op, DataType type, double x);
double OfIntegers(const Binary& op, DataType type, double a, double b);

bool Holds(Relation::Function relation, double a, double b);
bool Holds(const Classify& op, double x);
double CastNumber(double x, DataType from, DataType to, bool saturate);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_FUNCTIONS_H_
