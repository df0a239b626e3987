// Reading names and numbers that a user typed, and showing them again in error messages.

#ifndef TESSERA_CORE_TEXT_H_
#define TESSERA_CORE_TEXT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tessera {

// In quotes, with unprintable bytes escaped and long text cut short.
std::string Quote(absl::string_view text);

// "unknown KIND 'name'", followed by the nearest of `known`, or by all of them if none is near.
absl::Status UnknownName(absl::string_view kind, absl::string_view name,
                         const std::vector<std::string>& known);

// The position of `name` in `known`, or UnknownName.
absl::StatusOr<int> FindName(absl::string_view kind, absl::string_view name,
                             const std::vector<std::string>& known);

absl::StatusOr<int64_t> ParseInt64(absl::string_view text);
absl::StatusOr<int32_t> ParseInt32(absl::string_view text);
absl::StatusOr<float> ParseFloat(absl::string_view text);
absl::StatusOr<double> ParseDouble(absl::string_view text);

// The shortest text that parses back to the same value.
std::string FormatFloat(float value);
std::string FormatDouble(double value);

}  // namespace tessera

#endif  // TESSERA_CORE_TEXT_H_
