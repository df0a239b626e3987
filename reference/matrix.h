// What the operators of core/ops/matrix.h compute.

#ifndef TESSERA_REFERENCE_MATRIX_H_
#define TESSERA_REFERENCE_MATRIX_H_

#include "core/ops/matrix.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const Gemm& op, const Request& request);
Expected Evaluate(const QuantizedGemm& op, const Request& request);
Expected Evaluate(const IntegerGemm& op, const Request& request);
Expected Evaluate(const MatMul& op, const Request& request);
Expected Evaluate(const FullyConnected& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_MATRIX_H_
