// The operators in this build, for callers that choose one at run time. The flag //:families says
// which those are. A program that names its operators in code can include just their families'
// headers, and links only those.

#ifndef TESSERA_CL_OPS_REGISTRY_H_
#define TESSERA_CL_OPS_REGISTRY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/recipe.h"
#include "core/ops/operator.h"

namespace tessera {

// Each with default attributes.
std::vector<Operator> RegisteredOperators();
// The same, with those that this build leaves out.
std::vector<Operator> KnownOperators();

// The name of the operator's target in //cl/ops. Empty for an operator of your own.
std::string FamilyOf(const Operator& op);

// Unimplemented, naming the family, if this build leaves the operator out.
absl::StatusOr<Implementation> FindImplementation(const Operator& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_REGISTRY_H_
