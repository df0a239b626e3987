#include "tools/conform_report.h"

#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "conformance/model_check.h"
#include "core/status.h"
#include "tools/console.h"

namespace tessera {

using conformance::Outcome;
using conformance::Result;

absl::Status CreateReportDirectory(const std::string& directory) {
  std::error_code error;
  if (!directory.empty()) std::filesystem::create_directories(directory, error);
  return error ? InvalidArgument("--report ", directory, ": ", error.message()) : absl::OkStatus();
}

absl::StatusOr<ExitStatus> Conclude(const conformance::Report& report,
                                    const std::string& directory) {
  absl::Status written;
  if (!directory.empty()) {
    written = conformance::WriteReport(report, directory);
    if (written.ok()) Print(absl::StrCat("Report: ", directory, "/index.html"));
  }
  const auto summary = conformance::Summary::Of(report.results);
  if (summary.passed == 0 && summary.failed == 0) {
    PrintError("nothing was checked, which is an error");
  }
  Print(summary.Line());
  TESSERA_RETURN_IF_ERROR(written);
  if (summary.failed > 0) return ExitStatus::kMismatch;
  return summary.success() ? ExitStatus::kSuccess : ExitStatus::kBadInput;
}

absl::StatusOr<std::vector<Result>> CheckModelAloud(graph::Model& model, const HostTensors& inputs,
                                                    uint64_t seed) {
  const auto progress = [](const Result& result) { ShowProgress("Checked " + result.name); };
  TESSERA_ASSIGN_OR_RETURN(
      std::vector<Result> results,
      conformance::CheckModel(model, inputs, {.seed = seed, .progress = progress}));
  for (const Result& result : results) {
    if (result.outcome == Outcome::kPassed) continue;
    Print(absl::StrCat(result.outcome == Outcome::kFailed ? "FAILED: " : "skipped: ", result.name,
                       ": ", result.message));
    if (!result.line.empty()) Print("  " + conformance::ReproCommand(result, seed));
  }
  if (const std::string blame = conformance::Blame(results); !blame.empty()) Print(blame);
  return results;
}

}  // namespace tessera
