// Makes an operator or kernels of your own known to this program. Case lines, sweeps, Check, the
// shrinker and the tuner then treat them as they do Tessera's.
//
//   TESSERA_RETURN_IF_ERROR(Register({.op = Cube(),
//                                     .implementation = CubeKernels(),
//                                     .reference = CubeReference,
//                                     .sweep = "cube src=1..9x33 dtype=all"}));
//
// core/ops/operator.h shows an operator's struct, and reference/user_reference.h a reference.

#ifndef TESSERA_CONFORMANCE_USER_REGISTRATION_H_
#define TESSERA_CONFORMANCE_USER_REGISTRATION_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "cl/abi/recipe.h"
#include "core/ops/operator.h"
#include "core/ops/problem.h"
#include "reference/user_reference.h"

namespace tessera::conformance {

// The least and the greatest real value of some inputs, by slot.
using Ranges = std::map<std::string, std::pair<double, double>>;

struct Registration {
  Operator op;
  // For one of Tessera's operators, these kernels replace its own. A case for which `write` gives
  // Unimplemented is skipped. A new operator may leave its kernels to the flag --kernel.
  std::optional<Implementation> implementation;
  reference::Function reference;  // Only for a new operator, as are the last two.
  std::string sweep;              // Sweep lines, which become the operator's suite.
  // For random inputs that must lie in a range, as indices and variances must.
  std::function<Ranges(const Problem&)> ranges;
  // Set it if nearly all of dst is meant to be the same. Such a case is otherwise vacuous.
  bool sparse = false;
};

// Call it once for an operator, before other threads use Tessera.
absl::Status Register(Registration registration);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_USER_REGISTRATION_H_
