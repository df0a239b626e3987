// What the operators of core/ops/reduction.h compute.

#ifndef TESSERA_REFERENCE_REDUCTION_H_
#define TESSERA_REFERENCE_REDUCTION_H_

#include "core/ops/reduction.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const Reduce& op, const Request& request);
Expected Evaluate(const ArgReduce& op, const Request& request);
Expected Evaluate(const CumulativeSum& op, const Request& request);
Expected Evaluate(const TopK& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_REDUCTION_H_
