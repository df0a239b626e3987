// A comparison of two reports as JSON and as a page. docs/reference/reports.md describes both.

#ifndef TESSERA_CONFORMANCE_REPORT_DIFF_FILES_H_
#define TESSERA_CONFORMANCE_REPORT_DIFF_FILES_H_

#include <span>
#include <string>

#include "conformance/report/diff.h"

namespace tessera::conformance {

std::string ComparisonJson(std::span<const Changes> devices);
// It needs no other file, and has no script.
std::string ComparisonPage(std::span<const Changes> devices);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_DIFF_FILES_H_
