#include "cl/ops/registry.h"

#include <string>
#include <vector>

#include "cl/ops/built_families.h"
#include "core/status.h"

namespace tessera {
namespace {

const Implementations& Built() {
  static const Implementations kBuilt = BuiltImplementations();
  return kBuilt;
}

}  // namespace

std::vector<Operator> RegisteredOperators() {
  std::vector<Operator> operators = KnownOperators();
  std::erase_if(operators, [&](const Operator& op) { return !Built().contains(op.name()); });
  return operators;
}

absl::StatusOr<Implementation> FindImplementation(const Operator& op) {
  if (const auto found = Built().find(op.name()); found != Built().end()) return found->second();
  const std::string family = FamilyOf(op);
  if (family.empty()) return Unimplemented(op.name(), ": Tessera has no kernels for the operator");
  return Unimplemented(op.name(), ": this build leaves out the family '", family,
                       "'; add it to the build flag --//:families");
}

}  // namespace tessera
