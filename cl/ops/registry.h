// The operators in this build, for callers that choose one at run time. The flag //:families says
// which those are. A program that names its operators in code can include just their families'
// headers, and links only those.

#ifndef TESSERA_CL_OPS_REGISTRY_H_
#define TESSERA_CL_OPS_REGISTRY_H_

#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/recipe.h"
#include "core/ops/known_operators.h"
#include "core/ops/operator.h"

namespace tessera {

// Those of KnownOperators that this build has.
std::vector<Operator> RegisteredOperators();

// Unimplemented, naming the family, if this build leaves the operator out.
absl::StatusOr<Implementation> FindImplementation(const Operator& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_REGISTRY_H_
