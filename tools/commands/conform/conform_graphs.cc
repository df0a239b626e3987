// `tessera conform --graphs TIME` checks random graphs, and saves those that fail as small models.

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "conformance/check/check.h"
#include "conformance/graphs/flow_fuzzer.h"
#include "conformance/graphs/graph_fuzzer.h"
#include "core/status.h"
#include "tools/commands/commands.h"
#include "tools/commands/shared/case_session.h"
#include "tools/commands/shared/check_reporting.h"
#include "tools/commands/shared/interrupt.h"
#include "tools/io/console.h"

namespace tessera {
namespace {

using conformance::FlowCase;
using conformance::GraphCase;
using conformance::Outcome;
using conformance::Result;

class GraphCampaign {
 public:
  GraphCampaign(const Context& context, const CommonFlags& common, const ConformFlags& flags)
      : flags_(flags),
        runner_(conformance::DeviceRunner(context)),
        flow_runner_(conformance::ModelRunner(context)),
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
    return seed % 4 == 3 ? Check(conformance::DrawFlow(seed), seed)
                         : Check(conformance::DrawGraph(seed, report_.device.compute_units), seed);
  }

  absl::Status StatusOf(const GraphCase& c) const { return conformance::CheckGraph(c, runner_); }
  absl::Status StatusOf(const FlowCase& c) const { return conformance::CheckFlow(c, flow_runner_); }
  static std::string SizeOf(const GraphCase& c) {
    return CountOf(c.model.nodes.size(), "node", "nodes");
  }
  static std::string SizeOf(const FlowCase& c) { return CountOf(c.runs.size(), "run", "runs"); }

  template <typename Drawn>
  Result Check(const Drawn& c, uint64_t seed) {
    const absl::Time start = absl::Now();
    const absl::Status status = StatusOf(c);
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

  template <typename Drawn>
  absl::Status ShrinkAndSave(const Drawn& c, uint64_t seed, Result& result) {
    const absl::Time end = absl::Now() + absl::Seconds(flags_.shrink_seconds);
    const Drawn small = conformance::ShrinkGraph(c, [&](const Drawn& other) {
      return absl::Now() < end && !Interrupted() && !StatusOf(other).ok();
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
    Print(absl::StrCat("  shrunk to ", SizeOf(small), ": ", StatusOf(small).message(), "\n  ",
                       conformance::ShellWords(command)));
    return absl::OkStatus();
  }

  const ConformFlags& flags_;
  conformance::GraphRunner runner_;
  conformance::FlowRunner flow_runner_;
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
