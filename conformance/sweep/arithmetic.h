// Whole-number arithmetic on names, as in the shape "Nx(C+3)/4": + - * / % and parentheses.
// Division rounds towards zero. A name that stands alone may be a whole shape.

#ifndef TESSERA_CONFORMANCE_SWEEP_ARITHMETIC_H_
#define TESSERA_CONFORMANCE_SWEEP_ARITHMETIC_H_

#include <functional>
#include <map>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/tensor_info.h"

namespace tessera::conformance {

using Names = std::map<std::string, Dims, std::less<>>;
using Lookup = absl::FunctionRef<absl::StatusOr<Dims>(absl::string_view name)>;

// Overflow and division by zero are FailedPrecondition, and bad syntax is InvalidArgument.
absl::StatusOr<int64_t> EvaluateNumber(absl::string_view text, Lookup lookup);
// The same for items that are separated by x or commas.
absl::StatusOr<Dims> Evaluate(absl::string_view text, Lookup lookup);
// NotFound for a name that has no value.
absl::StatusOr<Dims> Evaluate(absl::string_view text, const Names& names);

// Whether the text uses the name.
bool Mentions(absl::string_view text, absl::string_view name);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SWEEP_ARITHMETIC_H_
