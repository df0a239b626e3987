// How the operators of core/ops/elementwise.h and core/ops/conversion.h run.

#ifndef TESSERA_CL_OPS_ELEMENTWISE_H_
#define TESSERA_CL_OPS_ELEMENTWISE_H_

#include "cl/abi/recipe.h"
#include "core/ops/conversion.h"
#include "core/ops/elementwise.h"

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

}  // namespace tessera

#endif  // TESSERA_CL_OPS_ELEMENTWISE_H_
