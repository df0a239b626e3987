// A list of the cases that are expected to fail on a device. docs/reference/reports.md gives its
// format.

#ifndef TESSERA_CONFORMANCE_CHECK_KNOWN_FAILURES_H_
#define TESSERA_CONFORMANCE_CHECK_KNOWN_FAILURES_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cl/abi/device_info.h"
#include "conformance/check/result.h"
#include "core/ops/operator.h"

namespace tessera::conformance {

class KnownFailures {
 public:
  // Checks the whole text, and keeps the entries for `device`. A pattern must match one of
  // `operators`, and name only keys that such an operator has. Errors name the line.
  static absl::StatusOr<KnownFailures> Parse(absl::string_view text, const DeviceInfo& device,
                                             std::span<const Operator> operators);

  bool empty() const { return entries_.empty() && lines_.empty(); }

  // A `line:` matches a case's line if this is the same for both. It sorts the words.
  static std::string Canonical(absl::string_view line);

  // The reason of a `line:` that is the case's, or else of the first pattern that matches. Empty if
  // there is neither.
  std::string ReasonFor(absl::string_view line) const;

  // Sets each result's known_failure. A skipped case has none.
  void Mark(std::span<Result> results) const;

 private:
  class Parser;

  struct Entry {
    std::vector<std::string> words;  // Patterns for fnmatch; the first is the operator's.
    std::string reason;
  };

  std::vector<Entry> entries_;
  std::map<std::string, std::string> lines_;  // Their reasons.
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_KNOWN_FAILURES_H_
