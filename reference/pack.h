// What the operators of core/ops/pack.h compute.

#ifndef TESSERA_REFERENCE_PACK_H_
#define TESSERA_REFERENCE_PACK_H_

#include "core/ops/pack.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const PackLhs& op, const Request& request);
Expected Evaluate(const PackRhs& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_PACK_H_
