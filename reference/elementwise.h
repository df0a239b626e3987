// What the elementwise operators and the conversions compute.
//
// A function that is made of correctly rounded f32 steps takes those steps, so that it can be
// matched bit for bit. The others are computed in f64. An s64 is exact up to 2^53.

#ifndef TESSERA_REFERENCE_ELEMENTWISE_H_
#define TESSERA_REFERENCE_ELEMENTWISE_H_

#include "core/ops/conversion.h"
#include "core/ops/elementwise.h"
#include "core/ops/expression.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

inline constexpr char kDivisionByZero[] = "an integer is divided by zero";

Expected Evaluate(const Unary& op, const Request& request);
Expected Evaluate(const Binary& op, const Request& request);
Expected Evaluate(const Relation& op, const Request& request);
Expected Evaluate(const Classify& op, const Request& request);
Expected Evaluate(const Where& op, const Request& request);
Expected Evaluate(const ComplexMultiply& op, const Request& request);
Expected Evaluate(const TypeCast& op, const Request& request);
Expected Evaluate(const Quantize& op, const Request& request);
Expected Evaluate(const Dequantize& op, const Request& request);
Expected Evaluate(const Expression& op, const Request& request);

// Whether a step gives an integer of 2^53 or more, anywhere in the output.
bool HasIntegerBeyondF64(const Expression& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_ELEMENTWISE_H_
