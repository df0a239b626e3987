// `tessera conform MODEL.onnx` checks each step of a model, and its outputs, against the reference.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "conformance/model_check.h"
#include "conformance/report/report.h"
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
  if (flags.names_suites())
    return InvalidArgument("--op, --filter, --shard, --tier and --random are not for a model");
  if (flags.steers_workers())
    return InvalidArgument(
        "--jobs, --threads, --timeout, --twice, --resume, --shrink, --shrink-time and "
        "--known-failures are not for a model");
  return absl::OkStatus();
}

std::string FlagsText(const ModelFlags& flags) {
  std::vector<std::string> words;
  words.reserve(flags.inputs.size() + flags.dims.size() + 2);
  for (const std::string& input : flags.inputs) words.push_back("--input " + input);
  for (const std::string& dim : flags.dims) words.push_back("--dim " + dim);
  if (flags.f16) words.emplace_back("--f16");
  if (flags.no_optimize) words.emplace_back("--no-optimize");
  return absl::StrJoin(words, " ");
}

}  // namespace

absl::StatusOr<ExitStatus> RunModelConform(const CommonFlags& common, const ModelFlags& model_flags,
                                           const ConformFlags& flags) {
  TESSERA_RETURN_IF_ERROR(RefuseCaseFlags(common, flags));
  TESSERA_ASSIGN_OR_RETURN(const ModelSession session, ModelSession::Open(common, model_flags));
  conformance::Report report = {.device = PlanningInfo(session.context()),
                                .seed = flags.seed.value_or(conformance::kDefaultSeed),
                                .model = common.cases.words.front(),
                                .model_flags = FlagsText(model_flags)};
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
