// A report's directory: report.json for programs, junit.xml for CI servers, index.html, which needs
// no other file, and the saved files of its failures.

#ifndef TESSERA_CONFORMANCE_REPORT_FILES_H_
#define TESSERA_CONFORMANCE_REPORT_FILES_H_

#include <cstdint>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "conformance/report/column.h"
#include "conformance/report/report.h"

namespace tessera::conformance {

// Creates the directory if it is missing, and replaces the three files, each in one step. Then it
// removes the files that earlier runs saved for failures which this report lacks.
absl::Status WriteReport(const Report& report, const std::string& directory);
// The same, with a column for each device.
absl::Status WriteColumns(std::span<const Column> columns, const std::string& directory);

// Copies the saved files of a run that was read from a file, and points its results at the copies.
// Returns the number of results whose files were not beside the run's report.
absl::StatusOr<int64_t> CopySavedFiles(Report& run, const std::string& directory);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_FILES_H_
