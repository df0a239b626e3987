#include "cl/ops/registry.h"

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cl/ops/built_families.h"
#include "core/status.h"

namespace tessera {
namespace {

const Implementations& Built() {
  static const Implementations kBuilt = BuiltImplementations();
  return kBuilt;
}

std::map<std::string, Implementation, std::less<>>& UsersImplementations() {
  static std::map<std::string, Implementation, std::less<>> implementations;
  return implementations;
}

}  // namespace

std::vector<Operator> RegisteredOperators() {
  std::vector<Operator> operators = KnownOperators();
  std::erase_if(operators, [&](const Operator& op) {
    return !Built().contains(op.name()) && !UsersImplementations().contains(op.name());
  });
  return operators;
}

absl::StatusOr<Implementation> FindImplementation(const Operator& op) {
  if (UsersImplementations().contains(op.name())) return UsersImplementations().at(op.name());
  if (const auto found = Built().find(op.name()); found != Built().end()) return found->second();
  const std::string family = FamilyOf(op);
  if (family.empty()) return Unimplemented(op.name(), ": Tessera has no kernels for the operator");
  return Unimplemented(op.name(), ": this build leaves out the family '", family,
                       "'; add it to the build flag --//:families");
}

void SetImplementation(const Operator& op, Implementation implementation) {
  UsersImplementations()[op.name()] = std::move(implementation);
}

}  // namespace tessera
