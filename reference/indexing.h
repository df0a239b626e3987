// What the operators of core/ops/indexing.h compute.

#ifndef TESSERA_REFERENCE_INDEXING_H_
#define TESSERA_REFERENCE_INDEXING_H_

#include "core/ops/indexing.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const Gather& op, const Request& request);
Expected Evaluate(const GatherElements& op, const Request& request);
Expected Evaluate(const GatherNd& op, const Request& request);
Expected Evaluate(const ScatterElements& op, const Request& request);
Expected Evaluate(const ScatterNd& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_INDEXING_H_
