// Makes any bytes safe to write into XML or HTML as text.

#ifndef TESSERA_CONFORMANCE_REPORT_MARKUP_H_
#define TESSERA_CONFORMANCE_REPORT_MARKUP_H_

#include <string>

#include "absl/strings/string_view.h"

namespace tessera::conformance {

// For an element's text, or an attribute's value in double quotes. What XML cannot hold becomes
// U+FFFD.
std::string Escaped(absl::string_view bytes);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_MARKUP_H_
