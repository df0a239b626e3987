// A report as one HTML page that needs no other file. The scripts in page/ draw it.

#ifndef TESSERA_CONFORMANCE_REPORT_PAGE_H_
#define TESSERA_CONFORMANCE_REPORT_PAGE_H_

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "conformance/report/column.h"

namespace tessera::conformance {

// The files that the page may link to in a result's `saved_in`.
using ListSavedFiles = std::function<std::vector<std::string>(const std::string& saved_in)>;

std::string ReportPage(std::span<const Column> columns, const ListSavedFiles& saved_files);

// The build joins the files in page/ into this, which lacks only the data.
const char* ReportPageTemplate();
const char* ReportPageStyles();

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_PAGE_H_
