// `tessera conform MODEL.onnx` checks each step of a model, and its outputs, against the reference.

#include <string>

#include "absl/strings/str_cat.h"
#include "conformance/model_check.h"
#include "conformance/report.h"
#include "core/status.h"
#include "tools/commands.h"
#include "tools/conform_report.h"
#include "tools/console.h"
#include "tools/model_inputs.h"
#include "tools/model_session.h"

namespace tessera {
namespace {

absl::Status RefuseCaseFlags(const CommonFlags& common, const ConformFlags& flags) {
  TESSERA_RETURN_IF_ERROR(CheckOneModel(common));
  if (!common.cases.dtypes.empty())
    return InvalidArgument("--dtype is for cases; a model takes --f16");
  if (!flags.ops.empty() || !flags.filter.empty() || flags.shard != ConformFlags().shard ||
      flags.full_tier || flags.threads > 0) {
    return InvalidArgument("--op, --filter, --shard, --tier and --threads are not for a model");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ExitStatus> RunModelConform(const CommonFlags& common, const ModelFlags& model_flags,
                                           const ConformFlags& flags) {
  TESSERA_RETURN_IF_ERROR(RefuseCaseFlags(common, flags));
  TESSERA_ASSIGN_OR_RETURN(const ModelSession session, ModelSession::Open(common, model_flags));
  conformance::Report report = {.device = PlanningInfo(session.context()),
                                .seed = flags.seed.value_or(conformance::kDefaultSeed),
                                .model = common.cases.words.front()};
  TESSERA_ASSIGN_OR_RETURN(const HostTensors inputs,
                           MakeInputs(report.model, model_flags, report.device, report.seed));
  TESSERA_ASSIGN_OR_RETURN(graph::Model model, session.Load(report.model));
  TESSERA_RETURN_IF_ERROR(CreateReportDirectory(flags.report));

  Print(absl::StrCat("Checking ", report.model, " on ", report.device.name, ", target ",
                     NameOf(report.device.target)));
  TESSERA_ASSIGN_OR_RETURN(report.results, CheckModelAloud(model, inputs, report.seed));
  for (const conformance::Result& result : report.results) {
    if (result.relative_error && result.outcome == conformance::Outcome::kPassed)
      Print(absl::StrCat(result.name, ": ", result.message));
  }
  return Conclude(report, flags.report);
}

}  // namespace tessera
