// Reads and changes the attributes of an operator without knowing which operator it is.

#ifndef TESSERA_CONFORMANCE_GENERATE_EDIT_ATTRIBUTES_H_
#define TESSERA_CONFORMANCE_GENERATE_EDIT_ATTRIBUTES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "core/ops/operator.h"

namespace tessera::conformance {

// Visits every integer attribute, and every integer of a list.
void ForEachInteger(Operator& op,
                    absl::FunctionRef<void(absl::string_view key, int64_t& value)> visit);

// An attribute that is a flag or one of some names, with its values as a case line has them.
struct EnumAttribute {
  std::string key;
  std::vector<std::string> values;
  int index = 0;  // Of the operator's own value.
};

std::vector<EnumAttribute> EnumAttributesOf(Operator op);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_EDIT_ATTRIBUTES_H_
