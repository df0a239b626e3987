// The differences between two reports, for `tessera report compare`: new failures, errors that
// grew, cases that became slower, and cases that vanished.

#ifndef TESSERA_CONFORMANCE_REPORT_DIFF_H_
#define TESSERA_CONFORMANCE_REPORT_DIFF_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "conformance/check/result.h"
#include "conformance/report/column.h"

namespace tessera::conformance {

struct CompareOptions {
  // An error grew if it is over `growth` times what it was, and over `floor` of its bound.
  double growth = 2;
  double floor = 0.05;
  std::optional<double> slowdown;  // For SlowdownTest.
  bool allow_vanished = false;
};

// Either is null if its report lacks the case.
struct Change {
  std::string Title() const;  // The case's name and line.
  bool LineChanged() const;   // As when the heuristic chose another variant.

  const Result* before = nullptr;
  const Result* after = nullptr;
};

// The changes of one kind, and how to show them.
struct ChangeList {
  const char* key;      // In JSON.
  const char* heading;  // For one of them.
  bool is_regression;
  std::span<const Change> changes;
  std::string (*describe)(const Result*);  // What to say of either side.
};

// Of one device. Either column is null if its report lacks the device.
struct Changes {
  std::vector<ChangeList> Lists() const;
  bool regressed() const;
  std::string Counts() const;
  std::vector<std::string> Notes() const;  // What was not compared, and how times were.

  const Column* before = nullptr;
  const Column* after = nullptr;
  bool same_data = false;  // Otherwise errors are not compared.
  bool allow_vanished = false;

  std::vector<Change> new_failures;
  std::vector<Change> grown_errors;
  std::vector<Change> slower;    // The worst first.
  std::vector<Change> vanished;  // Checked before, and now absent or skipped.
  std::vector<Change> new_known_failures;
  std::vector<Change> fixed;
  int64_t still_failing = 0;
  int64_t new_passes = 0;
  std::vector<FailureGroup> groups;  // Of the new failures.
  int64_t timed = 0;                 // The cases whose times were compared.
  double slowdown = 0;               // SlowdownTest::factor.
};

// Two single columns are compared whatever their devices. Otherwise a column is compared with that
// of the same label, or of the same device. Cases are paired as AlignRows pairs them.
std::vector<Changes> CompareColumns(std::span<const Column> before, std::span<const Column> after,
                                    const CompareOptions& options);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_DIFF_H_
