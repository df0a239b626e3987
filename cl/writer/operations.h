// Arithmetic on tiles.
//
// Operands must have one type, as nothing converts by itself, and a dimension of 1 broadcasts. The
// operations are elementwise unless they say otherwise, and mean what they mean in OpenCL C, except
// that narrow integers stay narrow and comparisons give bool. A product is fused with a sum only by
// MultiplyAdd. Integer constants are folded, which keeps index arithmetic readable.

#ifndef TESSERA_CL_WRITER_OPERATIONS_H_
#define TESSERA_CL_WRITER_OPERATIONS_H_

#include "cl/writer/tile.h"
#include "core/data_type.h"

namespace tessera::writer {

Tile operator-(const Tile& a);
Tile operator~(const Tile& a);
Tile operator!(const Tile& a);

Tile operator+(const Tile& a, const Tile& b);
Tile operator-(const Tile& a, const Tile& b);
Tile operator*(const Tile& a, const Tile& b);
Tile operator/(const Tile& a, const Tile& b);
Tile operator%(const Tile& a, const Tile& b);
Tile operator&(const Tile& a, const Tile& b);
Tile operator|(const Tile& a, const Tile& b);
Tile operator^(const Tile& a, const Tile& b);
Tile operator<<(const Tile& a, const Tile& b);
Tile operator>>(const Tile& a, const Tile& b);

Tile operator<(const Tile& a, const Tile& b);
Tile operator<=(const Tile& a, const Tile& b);
Tile operator>(const Tile& a, const Tile& b);
Tile operator>=(const Tile& a, const Tile& b);
Tile operator==(const Tile& a, const Tile& b);
Tile operator!=(const Tile& a, const Tile& b);
Tile operator&&(const Tile& a, const Tile& b);
Tile operator||(const Tile& a, const Tile& b);

inline void operator+=(const Tile& a, const Tile& b) { a.Assign(a + b); }
inline void operator-=(const Tile& a, const Tile& b) { a.Assign(a - b); }
inline void operator*=(const Tile& a, const Tile& b) { a.Assign(a * b); }

// On floats these three ignore a NaN operand.
Tile Min(const Tile& a, const Tile& b);
Tile Max(const Tile& a, const Tile& b);
Tile Clamp(const Tile& a, const Tile& low, const Tile& high);

Tile Abs(const Tile& a);
Tile Exp(const Tile& a);
Tile Exp2(const Tile& a);
Tile Log(const Tile& a);
Tile Sqrt(const Tile& a);
Tile Rsqrt(const Tile& a);
Tile Sin(const Tile& a);
Tile Cos(const Tile& a);
Tile Tan(const Tile& a);
Tile Asin(const Tile& a);
Tile Acos(const Tile& a);
Tile Atan(const Tile& a);
Tile Sinh(const Tile& a);
Tile Cosh(const Tile& a);
Tile Asinh(const Tile& a);
Tile Acosh(const Tile& a);
Tile Atanh(const Tile& a);
Tile Expm1(const Tile& a);
Tile Log1p(const Tile& a);
Tile Tanh(const Tile& a);
Tile Erf(const Tile& a);
Tile Floor(const Tile& a);
Tile Ceil(const Tile& a);
Tile Truncate(const Tile& a);
Tile RoundToEven(const Tile& a);
Tile Pow(const Tile& a, const Tile& b);
Tile Fmod(const Tile& a, const Tile& b);
Tile IsNan(const Tile& a);
// The upper half of the full product of two integers.
Tile MultiplyHigh(const Tile& a, const Tile& b);

// a * b + c. Floats round once.
Tile MultiplyAdd(const Tile& a, const Tile& b, const Tile& c);
Tile Select(const Tile& condition, const Tile& if_true, const Tile& if_false);

// As in C: integers wrap, and a float becomes an integer by truncation.
Tile Cast(const Tile& a, DataType type);
// To an integer type: rounds to nearest even, and saturates.
Tile SaturateCast(const Tile& a, DataType type);
// The same bits. The columns grow or shrink with the size of the type, lowest bits first.
Tile Reinterpret(const Tile& a, DataType type);

// The matrix product: sum += a * b, for a of m x k and b of k x n.
void AccumulateProduct(const Tile& sum, const Tile& a, const Tile& b);
// The sum of each row, as a column.
Tile RowSums(const Tile& a);

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_OPERATIONS_H_
