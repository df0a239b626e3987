#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cl/ops/registry.h"
#include "core/status.h"
#include "tools/commands/commands.h"
#include "tools/commands/shared/case_session.h"
#include "tools/io/cases.h"
#include "tools/io/console.h"

namespace tessera {
namespace {

std::string DescribeLaunch(const Launch& launch) {
  Dims items(launch.window.rank());
  for (int i = 0; i < launch.window.rank(); ++i) items[i] = launch.window.dimension(i).iterations();
  std::string text = absl::StrCat(launch.kernel.name, ", ", FormatDims(items), " work-items");
  const auto& required = launch.kernel.required_local_size;
  if (const auto& local = required ? required : launch.local_size_hint) {
    absl::StrAppend(&text, " in groups of ", absl::StrJoin(*local, "x"));
  }
  if (launch.phase == Launch::Phase::kBind) text += ", once when binding";
  if (launch.repeats > 1) absl::StrAppend(&text, ", in a loop of ", launch.repeats, " rounds");
  return text;
}

absl::Status Explain(const Plan& plan) {
  const Problem& problem = plan.problem();
  const DeviceInfo device = PlanningInfo(plan.context());
  Print(absl::StrCat("case:      ", FormatProblem(problem)));
  Print(absl::StrCat("device:    ", device.name));
  Print(absl::StrCat("target:    ", NameOf(device.target)));
  Print(absl::StrCat("variant:   ", FormatVariant(plan.variant())));
  Print(absl::StrCat("reason:    ", plan.reason()));
  Print(absl::StrCat("workspace: ", plan.workspace_bytes(), " bytes"));
  Print("kernels:");
  for (const Launch& launch : plan.recipe().launches) Print("  " + DescribeLaunch(launch));

  TESSERA_ASSIGN_OR_RETURN(const Implementation implementation, FindImplementation(problem.op()));
  Print("legal variants, the simplest first:");
  for (const Variant& variant : implementation.variants(problem, device)) {
    Print(absl::StrCat(variant == plan.variant() ? "* " : "  ", FormatVariant(variant)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ExitStatus> RunExplain(const CommonFlags& common) {
  TESSERA_ASSIGN_OR_RETURN(const CaseSession session, CaseSession::Open(common));
  PrintUnsupported(session.unsupported());
  const ProgressLine progress_line("Compiling");
  for (const NamedCase& c : session.cases()) {
    TESSERA_ASSIGN_OR_RETURN(const Plan plan, session.PlanOf(c.value));
    if (&c != &session.cases().front()) Print("");
    TESSERA_RETURN_IF_ERROR(Explain(plan));
  }
  return ExitStatus::kSuccess;
}

}  // namespace tessera
