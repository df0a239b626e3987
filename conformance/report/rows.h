// Aligns several devices' results into the rows of a report's table. Each device is a column, and
// may have chosen other variants for the same problem.

#ifndef TESSERA_CONFORMANCE_REPORT_ROWS_H_
#define TESSERA_CONFORMANCE_REPORT_ROWS_H_

#include <span>
#include <vector>

#include "absl/strings/string_view.h"
#include "conformance/check/result.h"
#include "conformance/report/column.h"

namespace tessera::conformance {

// The two parts of a result's line. The second is "variant=...", or empty.
absl::string_view ProblemPart(const Result& result);
absl::string_view VariantPart(const Result& result);

// A result or null for each column. The results have the same name and problem.
using Row = std::vector<const Result*>;

// Each result is in one row. It joins a row that has its variant if it can, else one that has its
// family, else any that has its problem. Rows are in the order of their first results.
std::vector<Row> AlignRows(std::span<const Column> columns);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_ROWS_H_
