#include "conformance/user/registration.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "cl/ops/registry.h"
#include "conformance/check/passes.h"
#include "conformance/suites/suites.h"
#include "conformance/sweep/sweep_line.h"
#include "core/ops/case_line.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::conformance {
namespace {

// These names are words of case lines, and parts of the names of files.
absl::Status CheckWord(absl::string_view what, const std::string& name) {
  const auto legal = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '_';
  };
  if (!name.empty() && absl::ascii_islower(name[0]) && std::ranges::all_of(name, legal))
    return absl::OkStatus();
  return InvalidArgument(what, " ", Quote(name),
                         " must be a small letter, and then small letters, digits and underscores");
}

absl::Status CheckNewOperator(const Registration& registration) {
  const Signature& signature = registration.op.signature();
  TESSERA_RETURN_IF_ERROR(CheckWord("the name", signature.name));
  if (std::ranges::count(KnownOperators(), signature.name, &Operator::name) > 0)
    return InvalidArgument("another operator has this name");
  if (signature.dtypes.empty()) return InvalidArgument("its signature lists no type");
  if (std::ranges::count(signature.slots, Slot::Role::kOutput, &Slot::role) == 0)
    return InvalidArgument("its signature has no output");
  std::vector<std::string> keys;
  for (const Slot& slot : signature.slots) keys.push_back(slot.name);
  for (const FormattedAttribute& attribute : FormatAttributes(registration.op, true))
    keys.push_back(attribute.key);
  std::set<std::string> taken = {"dtype", "variant", "placement", "sample", "workspace"};
  for (const std::string& key : keys) {
    TESSERA_RETURN_IF_ERROR(CheckWord("the slot or attribute", key));
    if (!taken.insert(key).second) return InvalidArgument("the key ", Quote(key), " is taken");
  }
  if (!registration.reference) return InvalidArgument("a new operator needs a reference");
  return absl::OkStatus();
}

absl::Status CheckRegistration(const Registration& registration, bool built_in) {
  if (!built_in) {
    TESSERA_RETURN_IF_ERROR(CheckNewOperator(registration));
  } else if (registration.reference || registration.ranges || registration.sparse) {
    return InvalidArgument("Tessera's operators keep their own references and inputs");
  }
  const std::vector<Operator> only = {registration.op.WithDefaultAttributes()};
  TESSERA_RETURN_IF_ERROR(ParseSweep(registration.sweep, "its sweep", only).status());
  if (!registration.implementation) return absl::OkStatus();
  const auto& [choose, variants, write, name] = *registration.implementation;
  if (!choose || !variants || !write)
    return InvalidArgument("its implementation needs all of choose, variants and write");
  if (name == kBuiltInName)
    return InvalidArgument("give the copy of Tessera's implementation a name of its own");
  const absl::StatusOr<Implementation> present = FindImplementation(registration.op);
  if (present.ok() && present->name != kBuiltInName)
    return InvalidArgument("kernels are registered for it already");
  return absl::OkStatus();
}

}  // namespace

absl::Status Register(Registration registration) {
  const Operator& op = registration.op;
  const bool built_in = !FamilyOf(op).empty();
  TESSERA_RETURN_IF_ERROR(
      WithContext("cannot register " + op.name(), CheckRegistration(registration, built_in)));
  if (!built_in) {
    AddKnownOperator(op);
    reference::SetReference(op, std::move(registration.reference));
    SetUsersInputs(op, {std::move(registration.ranges), registration.sparse});
  }
  if (registration.implementation) SetImplementation(op, *std::move(registration.implementation));
  if (!registration.sweep.empty()) RegisterSuite(op.name(), std::move(registration.sweep));
  return absl::OkStatus();
}

}  // namespace tessera::conformance
