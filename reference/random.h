// What the operator of core/ops/random.h computes.

#ifndef TESSERA_REFERENCE_RANDOM_H_
#define TESSERA_REFERENCE_RANDOM_H_

#include "core/ops/random.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const RandomNumbers& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_RANDOM_H_
