// Drafts a file of known failures that excuses a report's failures, and none of its passes.
//
// Each group of failures gets a reason. Its rule becomes `case:` patterns if those can say it and
// match no pass. Every other failure gets a `line:` of its own.

#ifndef TESSERA_CONFORMANCE_REPORT_DRAFT_H_
#define TESSERA_CONFORMANCE_REPORT_DRAFT_H_

#include <cstdint>
#include <span>
#include <string>

#include "conformance/report/column.h"

namespace tessera::conformance {

struct Draft {
  std::string text;
  int64_t listed = 0;
  // Failures that are of no case, such as a model's outputs, or whose line also passed.
  int64_t left_out = 0;
};

// Failures that were already known keep their reasons.
Draft DraftKnownFailures(std::span<const Column> columns);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_DRAFT_H_
