// One result as JSON, as report.json holds it, and back.
//
// Nothing is lost, except that bytes that are not UTF-8 become U+FFFD, and that an error that is
// not finite is written as null and read as infinite.

#ifndef TESSERA_CONFORMANCE_RESULT_JSON_H_
#define TESSERA_CONFORMANCE_RESULT_JSON_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "conformance/result.h"
#include "nlohmann/json_fwd.hpp"

namespace tessera::conformance {

// One line, with no line break in it or after it.
std::string FormatResult(const Result& result);
// Fields that it does not know are ignored. A line that was cut short is an error.
absl::StatusOr<Result> ParseResult(absl::string_view text);

// The same, for a result inside a larger document.
nlohmann::ordered_json ResultToJson(const Result& result);
absl::StatusOr<Result> ResultFromJson(const nlohmann::ordered_json& json);

// On one line. Unlike dump(), it accepts text that is not UTF-8, as a driver's log may be.
std::string FormatJson(const nlohmann::ordered_json& json);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_RESULT_JSON_H_
