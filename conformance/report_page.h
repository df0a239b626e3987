// A report as one HTML page, with no scripts and no other files.

#ifndef TESSERA_CONFORMANCE_REPORT_PAGE_H_
#define TESSERA_CONFORMANCE_REPORT_PAGE_H_

#include <string>

#include "conformance/report.h"

namespace tessera::conformance {

std::string ReportPage(const Report& report);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_PAGE_H_
