// The differences between two reports, for `tessera report compare`: new failures, errors that
// grew, and cases that vanished.

#ifndef TESSERA_CONFORMANCE_REPORT_DIFF_H_
#define TESSERA_CONFORMANCE_REPORT_DIFF_H_

#include <cstdint>
#include <span>
#include <vector>

#include "conformance/check/result.h"
#include "conformance/report/column.h"

namespace tessera::conformance {

struct CompareOptions {
  // An error grew if it is over `growth` times what it was, and over `floor` of its bound.
  double growth = 2;
  double floor = 0.05;
};

// Either is null if its report lacks the case.
struct Change {
  const Result* before = nullptr;
  const Result* after = nullptr;
};

// Of one device. Either column is null if its report lacks the device.
struct Changes {
  const Column* before = nullptr;
  const Column* after = nullptr;
  bool same_data = false;  // Otherwise errors are not compared.

  std::vector<Change> new_failures;
  std::vector<Change> grown_errors;
  std::vector<Change> vanished;  // Checked before, and now absent or skipped.
  std::vector<Change> new_known_failures;
  std::vector<Change> fixed;
  int64_t still_failing = 0;
  int64_t new_passes = 0;
};

// Two single columns are compared whatever their devices. Otherwise a column is compared with that
// of the same label, or of the same device. Cases are paired as AlignRows pairs them.
std::vector<Changes> CompareColumns(std::span<const Column> before, std::span<const Column> after,
                                    const CompareOptions& options);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_DIFF_H_
