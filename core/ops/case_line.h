// A case as one line of text. The same line names a test, reproduces a failure, selects a benchmark
// and keys the tuning file:
//
//   conv2d dtype=f16 layout=nhwc src=1x56x56x64 weights=64x3x3x64 pad=1 weights_storage=image2d
//
// After the operator's name come KEY=VALUE words in any order: `dtype`, the operator's attributes,
// SLOT=SHAPE for each input, `variant`, and for any slot SLOT_dtype, SLOT_strides, SLOT_offset,
// SLOT_storage, SLOT_constant, SLOT_alignment, SLOT_scale and SLOT_zero_point.

#ifndef TESSERA_CORE_OPS_CASE_LINE_H_
#define TESSERA_CORE_OPS_CASE_LINE_H_

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/ops/operator.h"
#include "core/ops/problem.h"
#include "core/ops/variant.h"

namespace tessera {

// Room for a few hundred thousand per-channel scales.
inline constexpr size_t kMaxCaseLineBytes = size_t{4} << 20;

struct Case {
  Problem problem;
  std::optional<Variant> variant;  // Unset leaves the choice to planning.
};

// `operators` holds each operator that the line may name, with default attributes.
absl::StatusOr<Case> ParseCase(absl::string_view line, std::span<const Operator> operators);

// The operator with the line's attributes. It checks the spelling of every key and value, as
// ParseCase does, but none of the operator's rules.
absl::StatusOr<Operator> ParseAttributes(absl::string_view line,
                                         std::span<const Operator> operators);

// Canonical: defaults are left out, and equal problems give equal lines.
std::string FormatProblem(const Problem& problem);
std::string FormatCase(const Case& c);

// One attribute, spelled as in a case line.
struct FormattedAttribute {
  std::string key;
  std::string value;
  std::vector<std::string> choices;  // The values that an enumeration allows. Otherwise empty.
};

// With `shorten_lists`, a list of fixed length whose numbers are all equal becomes that one number.
std::vector<FormattedAttribute> FormatAttributes(Operator op, bool shorten_lists);

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_CASE_LINE_H_
