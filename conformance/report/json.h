// The format of report.json. docs/reference/reports.md describes it.

#ifndef TESSERA_CONFORMANCE_REPORT_JSON_H_
#define TESSERA_CONFORMANCE_REPORT_JSON_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/report/column.h"
#include "conformance/report/report.h"

namespace tessera::conformance {

// Version 1 for one run, and version 2 for several. Runs are kept apart, so that a later merge
// still knows which shards it has.
std::string ReportJson(std::span<const Column> columns);

// The runs in a report.json, or in that of a directory. Errors name the file.
absl::StatusOr<std::vector<Report>> ReadRuns(const std::string& path);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_JSON_H_
