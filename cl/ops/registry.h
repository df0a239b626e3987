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

// Those of KnownOperators that have kernels, from this build or from a user.
std::vector<Operator> RegisteredOperators();

// Unimplemented, naming the family, if this build leaves the operator out.
absl::StatusOr<Implementation> FindImplementation(const Operator& op);

// Internal: a user's kernels, which FindImplementation gives from now on. No other thread may be
// using the registry.
void SetImplementation(const Operator& op, Implementation implementation);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_REGISTRY_H_
