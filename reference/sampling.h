// What the operators of core/ops/sampling.h compute.

#ifndef TESSERA_REFERENCE_SAMPLING_H_
#define TESSERA_REFERENCE_SAMPLING_H_

#include "core/ops/sampling.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const GridSample& op, const Request& request);
Expected Evaluate(const DeformPatches& op, const Request& request);
Expected Evaluate(const Col2Im& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_SAMPLING_H_
