// What the operators of core/ops/pooling.h compute.

#ifndef TESSERA_REFERENCE_POOLING_H_
#define TESSERA_REFERENCE_POOLING_H_

#include "core/ops/pooling.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const Pool& op, const Request& request);
Expected Evaluate(const MaxUnpool& op, const Request& request);
Expected Evaluate(const Resize& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_POOLING_H_
