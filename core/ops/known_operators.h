// Every operator that Tessera defines, whether or not a build has its kernels.

#ifndef TESSERA_CORE_OPS_KNOWN_OPERATORS_H_
#define TESSERA_CORE_OPS_KNOWN_OPERATORS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/ops/case_line.h"
#include "core/ops/operator.h"

namespace tessera {

// The catalogue as a list at run time, and then the operators that a user has registered. Each
// operator has its default attributes.
std::vector<Operator> KnownOperators();

// Internal: adds to that list, which no other thread may be reading.
void AddKnownOperator(const Operator& op);

// The line may name any of KnownOperators.
absl::StatusOr<Case> ParseCase(absl::string_view line);

// The name of the operator's header in tessera/ops. Empty for an operator of your own.
std::string FamilyOf(const Operator& op);

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_KNOWN_OPERATORS_H_
