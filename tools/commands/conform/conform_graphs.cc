// `tessera conform --graphs TIME` checks random graphs, and saves those that fail as small models.

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "conformance/check/check.h"
#include "conformance/graphs/graph_fuzzer.h"
#include "core/status.h"
#include "tools/commands/commands.h"
#include "tools/commands/shared/case_session.h"
#include "tools/commands/shared/check_reporting.h"
#include "tools/commands/shared/interrupt.h"
#include "tools/io/console.h"

namespace tessera {
namespace {

using conformance::GraphCase;
using conformance::Outcome;
using conformance::Result;

class GraphCampaign {
 public:
  GraphCampaign(const Context& context, const CommonFlags& common, const ConformFlags& flags)
      : flags_(flags),
        runner_(conformance::DeviceRunner(context)),
        folder_(ReportFolderOf(common, flags)),
        report_{.device = PlanningInfo(context),
                .seed = flags.seed.value_or(conformance::kDefaultSeed),
                .repro_flags = ReproFlags(common),
                .model = "random graphs"} {}

  absl::StatusOr<ExitStatus> Run(absl::Duration time) {
    PrintChecking(report_.model, report_.device);
    CatchInterrupts();
    {
      ProgressLine progress_line("Checking graphs");
      const absl::Time end = absl::Now() + time;
      do {
        report_.results.push_back(Check(report_.seed + report_.results.size()));
        progress_line.Set(absl::StrCat("Checking graphs: ", report_.results.size(), " done"));
      } while (absl::Now() < end && !Interrupted());
    }
    return WriteReportAndSummary(report_, folder_);
  }

 private:
  Result Check(uint64_t seed) {
    const absl::Time start = absl::Now();
    const GraphCase c = conformance::DrawGraph(seed, report_.device.compute_units);
    const absl::Status status = conformance::CheckGraph(c, runner_);
    Result result = {.name = absl::StrCat("graph ", seed),
                     .outcome = status.ok() ? Outcome::kPassed : Outcome::kFailed,
                     .message = std::string(status.message()),
                     .seconds = absl::ToDoubleSeconds(absl::Now() - start)};
    if (status.ok()) return result;
    Print(absl::StrCat("FAILED: ", result.name, ": ", result.message));
    Print(absl::StrCat("  ", conformance::ReproPrefix(seed, report_.repro_flags), " --graphs 0s"));
    if (failures_++ >= flags_.shrink.value_or(kUsualShrinks)) return result;
    if (const absl::Status saved = ShrinkAndSave(c, seed, result); !saved.ok())
      PrintError(saved.message());
    return result;
  }

  absl::Status ShrinkAndSave(const GraphCase& c, uint64_t seed, Result& result) {
    const absl::Time end = absl::Now() + absl::Seconds(flags_.shrink_seconds);
    const GraphCase small = conformance::ShrinkGraph(c, [&](const GraphCase& other) {
      return absl::Now() < end && !Interrupted() && !conformance::CheckGraph(other, runner_).ok();
    });
    conformance::ReportFolder folder = folder_;
    if (folder.path.empty()) {
      folder.path = std::filesystem::temp_directory_path() / "tessera-graph-XXXXXX";
      if (mkdtemp(folder.path.data()) == nullptr) return absl::ErrnoToStatus(errno, folder.path);
    }
    TESSERA_ASSIGN_OR_RETURN(
        result.saved_in,
        folder.SaveFailure(absl::StrCat("failures/graph_", seed),
                           [&](const std::string& path) { return small.Save(path); }));
    std::vector<std::string> command = {"tessera", "check", folder.path + "/" + result.saved_in};
    if (small.f16) command.insert(command.end(), {"--dtype", "f16"});
    Print(absl::StrCat("  shrunk to ", CountOf(small.model.nodes.size(), "node", "nodes"), ": ",
                       conformance::CheckGraph(small, runner_).message(), "\n  ",
                       conformance::ShellWords(command)));
    return absl::OkStatus();
  }

  const ConformFlags& flags_;
  conformance::GraphRunner runner_;
  conformance::ReportFolder folder_;
  conformance::Report report_;
  int failures_ = 0;
};

}  // namespace

absl::StatusOr<ExitStatus> RunGraphConform(const CommonFlags& common, const ConformFlags& flags) {
  if (!common.dtypes.empty())
    return InvalidArgument("--dtype is not for graphs, each of which draws its own types");
  TESSERA_ASSIGN_OR_RETURN(const Context context, OpenContext(common));
  return GraphCampaign(context, common, flags).Run(absl::Seconds(*flags.graph_seconds));
}

}  // namespace tessera
