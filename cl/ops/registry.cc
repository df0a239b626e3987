#include "cl/ops/registry.h"

#include <string>
#include <vector>

#include "cl/ops/built_families.h"
#include "core/ops/catalogue.h"
#include "core/status.h"

namespace tessera {

std::vector<Operator> KnownOperators() {
  std::vector<Operator> operators;
  ForEachOperator([&](const char* /*family*/, const auto& op) { operators.emplace_back(op); });
  return operators;
}

std::vector<Operator> RegisteredOperators() {
  const Implementations built = BuiltImplementations();
  std::vector<Operator> operators = KnownOperators();
  std::erase_if(operators, [&](const Operator& op) { return !built.contains(op.name()); });
  return operators;
}

std::string FamilyOf(const Operator& op) {
  const char* found = "";
  ForEachOperator([&](const char* family, const auto& known) {
    if (&known.signature() == &op.signature()) found = family;
  });
  return found;
}

absl::StatusOr<Implementation> FindImplementation(const Operator& op) {
  const Implementations built = BuiltImplementations();
  if (const auto found = built.find(op.name()); found != built.end()) return found->second();
  const std::string family = FamilyOf(op);
  if (family.empty()) return Unimplemented(op.name(), ": Tessera has no kernels for the operator");
  return Unimplemented(op.name(), ": this build leaves out the family '", family,
                       "'; add it to the build flag --//:families");
}

}  // namespace tessera
