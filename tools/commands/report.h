// `tessera report`, and the flags that say how a sweep makes its report, as plain data.

#ifndef TESSERA_TOOLS_COMMANDS_REPORT_H_
#define TESSERA_TOOLS_COMMANDS_REPORT_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/commands/exit_status.h"

namespace tessera {

// Unless --shrink says otherwise, this many failures are shrunk, or one of each group if that is
// more.
inline constexpr int kUsualShrinks = 5;

struct CampaignFlags {
  int jobs = 0;
  double timeout_seconds = 300;
  bool twice = false;
  bool times = false;
  bool verbose = false;
  bool resume = false;
  std::optional<int> shrink;
  double shrink_seconds = 60;
  std::string known_failures;
};

struct ReportFlags {
  std::vector<std::string> sources;
  std::string report;
  std::string before;
  std::string after;
  std::optional<double> growth;
  std::optional<double> floor;
  std::optional<double> slowdown;
  bool allow_vanished = false;
  int limit = 20;
  std::string known_failures;
  std::string json;
  std::string html;
  std::string output;
};

absl::StatusOr<ExitStatus> RunReportMerge(const ReportFlags& flags);
absl::StatusOr<ExitStatus> RunReportCompare(const ReportFlags& flags);
absl::StatusOr<ExitStatus> RunReportKnownFailures(const ReportFlags& flags);

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_REPORT_H_
