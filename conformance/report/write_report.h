// Writes a report's directory: report.json for programs, junit.xml for CI servers, a self-contained
// index.html, and the saved files of its failures.

#ifndef TESSERA_CONFORMANCE_REPORT_WRITE_REPORT_H_
#define TESSERA_CONFORMANCE_REPORT_WRITE_REPORT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/report/column.h"
#include "conformance/report/folder.h"
#include "conformance/report/report.h"

namespace tessera::conformance {

// Creates the directory if it is missing, and replaces the three files, each in one step. Unless a
// run is unfinished, it then removes what earlier runs saved for failures that this report lacks.
absl::Status WriteReport(const Report& report, const ReportFolder& folder);
// The same, with a column for each device.
absl::Status WriteColumns(std::span<const Column> columns, const ReportFolder& folder);

// Copies the saved files of runs that were read from files, and points their results at the copies.
// Returns for each run the number of results whose files were not beside its report.
absl::StatusOr<std::vector<int64_t>> CopySavedFiles(std::span<Report> runs, ReportFolder folder);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_WRITE_REPORT_H_
