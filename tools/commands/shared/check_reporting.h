// Prints and writes the results of the subcommands that check against the reference.

#ifndef TESSERA_TOOLS_COMMANDS_SHARED_CHECK_REPORTING_H_
#define TESSERA_TOOLS_COMMANDS_SHARED_CHECK_REPORTING_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/check/known_failures.h"
#include "conformance/check/result.h"
#include "conformance/report/column.h"
#include "conformance/report/folder.h"
#include "conformance/report/report.h"
#include "core/host_tensor.h"
#include "graph/model/model.h"
#include "tools/commands/commands.h"
#include "tools/commands/shared/model_session.h"

namespace tessera {

// The flags that a command needs to reproduce a failure of this run.
std::vector<std::string> ReproFlags(const CommonFlags& common, const ConformFlags& flags = {});

// Prints the first line of a run: what is checked, and on which device.
void PrintChecking(const std::string& what, const DeviceInfo& device);

// The folder of --report, with every file that the flags name as its inputs.
conformance::ReportFolder ReportFolderOf(const CommonFlags& common, const ConformFlags& flags);

// A run that checked nothing leaves an earlier report as it is. Says so, if that is the case.
bool KeepsEarlierReport(const conformance::ReportFolder& folder, bool checked_any);

// `text` is that of the file at `path`. Prints a note if it lists nothing for the device.
absl::StatusOr<conformance::KnownFailures> ParseKnownFailures(const std::string& path,
                                                              absl::string_view text,
                                                              const DeviceInfo& device);
// The same from the file. An empty path lists nothing.
absl::StatusOr<conformance::KnownFailures> ReadKnownFailures(const std::string& path,
                                                             const DeviceInfo& device);

// Prints the groups of some of a column's failures, each with an example, under a heading such as
// "3 new failures on cpu". `folder` is the report's, or empty.
void PrintGroups(std::span<const conformance::FailureGroup> groups,
                 const conformance::Column& column, const std::string& noun,
                 const std::string& where, const std::string& folder);

// What shrinking and saving made of one of the run's failures, in lines that each follow a newline.
std::string TriageText(const conformance::Result& failure, const conformance::Report& run,
                       const std::string& folder);

// Writes the report, if there is a folder, and prints the last lines: groups of failures, skips,
// goals, known failures, what was asked for and not checked, and the totals. It finds the groups
// unless it is given them.
absl::StatusOr<ExitStatus> WriteReportAndSummary(
    const conformance::Report& report, conformance::ReportFolder folder,
    std::vector<conformance::FailureGroup> groups = {});

// Calls conformance::CheckModel, and prints all that did not pass and then the likely cause.
absl::StatusOr<std::vector<conformance::Result>> CheckModelAndPrint(
    const ModelSession& session, graph::Model& model, const HostTensors& inputs, uint64_t seed,
    const std::vector<std::string>& repro_flags, bool strict);

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_SHARED_CHECK_REPORTING_H_
