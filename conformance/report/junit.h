// A report as JUnit XML, which is well-formed whatever bytes its texts hold.

#ifndef TESSERA_CONFORMANCE_REPORT_JUNIT_H_
#define TESSERA_CONFORMANCE_REPORT_JUNIT_H_

#include <span>
#include <string>

#include "conformance/report/column.h"

namespace tessera::conformance {

// A suite for each column and operator, and one for a column's gaps. A known failure is a skip.
std::string ReportJunit(std::span<const Column> columns);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_JUNIT_H_
