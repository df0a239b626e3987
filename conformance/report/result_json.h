// One result as JSON, as report.json holds it, and back.
//
// An error that is not finite is written as null and read as infinite.

#ifndef TESSERA_CONFORMANCE_REPORT_RESULT_JSON_H_
#define TESSERA_CONFORMANCE_REPORT_RESULT_JSON_H_

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "conformance/check/result.h"
#include "conformance/groups/groups.h"
#include "nlohmann/json_fwd.hpp"

namespace tessera::conformance {

nlohmann::ordered_json ResultToJson(const Result& result);
// Fields that it does not know are ignored.
absl::StatusOr<Result> ResultFromJson(const nlohmann::ordered_json& json);

nlohmann::ordered_json GroupsToJson(std::span<const FailureGroup> groups);

// On one line. Unlike dump(), it accepts text that is not UTF-8, as a driver's log may be.
std::string FormatJson(const nlohmann::ordered_json& json);

// With U+FFFD for each sequence that is not UTF-8.
std::string ValidUtf8(const std::string& bytes);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_RESULT_JSON_H_
