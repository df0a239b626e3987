// Gives the registry the implementations of the operator families in this build. families.bzl
// generates the definition of BuiltImplementations.

#ifndef TESSERA_CL_OPS_BUILT_FAMILIES_H_
#define TESSERA_CL_OPS_BUILT_FAMILIES_H_

#include <functional>
#include <map>
#include <string>

#include "cl/abi/recipe.h"
#include "core/ops/catalogue.h"

namespace tessera {

// By operator name.
using Implementations = std::map<std::string, Implementation (*)(), std::less<>>;

Implementations BuiltImplementations();

template <typename... Ops>
void AddFamily(const OperatorFamily<Ops...>& /*family*/, Implementations& all) {
  (all.emplace(Ops::signature().name, [] { return ImplementationOf(Ops()); }), ...);
}

}  // namespace tessera

#endif  // TESSERA_CL_OPS_BUILT_FAMILIES_H_
