// How the operators of core/ops/elementwise.h, conversion.h and expression.h run.

#ifndef TESSERA_CL_OPS_ELEMENTWISE_ELEMENTWISE_H_
#define TESSERA_CL_OPS_ELEMENTWISE_ELEMENTWISE_H_

#include "cl/abi/recipe.h"
#include "core/ops/conversion.h"
#include "core/ops/elementwise.h"
#include "core/ops/expression.h"

namespace tessera {

Implementation ImplementationOf(const Unary& op);
Implementation ImplementationOf(const Binary& op);
Implementation ImplementationOf(const Relation& op);
Implementation ImplementationOf(const Classify& op);
Implementation ImplementationOf(const Where& op);
Implementation ImplementationOf(const ComplexMultiply& op);
Implementation ImplementationOf(const TypeCast& op);
Implementation ImplementationOf(const Quantize& op);
Implementation ImplementationOf(const Dequantize& op);
Implementation ImplementationOf(const Expression& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_ELEMENTWISE_ELEMENTWISE_H_
