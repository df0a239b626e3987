// A report has a column for each device. A column joins that device's runs, such as its shards.

#ifndef TESSERA_CONFORMANCE_REPORT_COLUMN_H_
#define TESSERA_CONFORMANCE_REPORT_COLUMN_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/check/result.h"
#include "conformance/groups/groups.h"
#include "conformance/report/report.h"

namespace tessera::conformance {

// It points into its runs, which must outlive it.
struct Column {
  // The column of one run. A shard does not fail here for the absence of the other shards.
  static Column Of(const Report& run);

  // The runs agree on the device, the tier, the seed and the model.
  const Report& first() const { return *runs.front(); }
  const Report& RunOf(const Result& result) const;  // For one of `results`.
  bool success() const { return (summary.success() || IsEmptyShard()) && gaps.empty(); }
  // Where there are fewer cases than shards, one that has none has done its part.
  bool IsEmptyShard() const;
  std::string Counts() const;     // Summary::Line(), and what the list of known failures said.
  std::string Narrowing() const;  // The runs' selections. Empty if one is of the whole tier.
  std::string Origins(std::string Origin::* field) const;  // The runs' distinct values, joined.
  std::string Heading() const;  // The label, the driver, and the origins that are known.
  // Fills in `groups`. That takes seconds for a full tier that has failures, so it is a step apart.
  void FindGroups();

  std::string label;
  std::vector<const Report*> runs;
  std::vector<const Result*> results;
  std::vector<Goal> goals;
  Summary summary;
  // What fails the column although no case did: missing shards, an interrupted run, goals that the
  // whole of the full tier did not reach, or anything in `unmet`.
  std::vector<std::string> gaps;
  // Each operator or type that was asked for and never checked, with the reason.
  std::vector<std::string> unmet;
  std::vector<FailureGroup> groups;
};

// Each grouped failure's place among its column's groups, counted from 1.
using GroupNumbers = std::map<const Result*, int>;
GroupNumbers NumberGroups(std::span<const Column> columns);

// Runs share a column if and only if this is the same for them.
std::string ColumnKey(const Report& run);

// Columns are in the order of their first runs. A run that is given twice counts once, and so does
// a case that narrowed runs have in common. Runs that contradict each other are an error.
absl::StatusOr<std::vector<Column>> JoinRuns(std::span<const Report> runs);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_COLUMN_H_
