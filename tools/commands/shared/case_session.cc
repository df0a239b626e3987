#include "tools/commands/shared/case_session.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "core/status.h"
#include "tools/io/console.h"

namespace tessera {
namespace {

// An unset one forces nothing.
absl::StatusOr<std::vector<std::optional<Variant>>> VariantsOf(const Case& c,
                                                               const CaseFlags& flags,
                                                               const Context& context) {
  std::vector<std::optional<Variant>> variants;
  if (flags.all_variants) {
    TESSERA_ASSIGN_OR_RETURN(const Implementation implementation,
                             FindImplementation(c.problem.op()));
    const DeviceInfo device = PlanningInfo(context);
    variants = {implementation.choose(c.problem, device).variant};
    for (const Variant& variant : implementation.variants(c.problem, device)) {
      if (variant != variants.front()) variants.emplace_back(variant);
    }
  }
  for (const std::string& text : flags.variants) {
    std::optional<Variant>& variant = variants.emplace_back();
    if (text == "default") continue;
    TESSERA_ASSIGN_OR_RETURN(variant, ParseVariant(text));
  }
  if (variants.empty()) variants.push_back(c.variant);
  return variants;
}

}  // namespace

absl::StatusOr<Context> OpenContext(const CommonFlags& flags) {
  ContextOptions options;
  if (!flags.target.empty()) {
    TESSERA_ASSIGN_OR_RETURN(options.target, ParseTarget(flags.target));
  }
  return Context::Create(flags.device, options);
}

void PrintDevice(const DeviceInfo& device) {
  Print(absl::StrCat(device.name, ", driver ", device.driver_version, ", target ",
                     NameOf(device.target)));
}

void ShareKernelsAmongGroupSizes() { setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", /*replace=*/0); }

absl::StatusOr<TuningTable> LoadTuning(const std::string& path) {
  TESSERA_ASSIGN_OR_RETURN(TuningTable table, TuningTable::Load(path));
  PrintWarnings(table.warnings());
  return table;
}

absl::StatusOr<TuningTable> LoadTuning(const std::string& path, const DeviceInfo& device) {
  TESSERA_ASSIGN_OR_RETURN(TuningTable table, LoadTuning(path));
  if (std::ranges::count(table.entries(), device.name, &TuningEntry::device) == 0)
    PrintWarnings({absl::StrCat(path, " has no entry for the device '", device.name, "'")});
  return table;
}

absl::StatusOr<CaseSession> CaseSession::Open(const CommonFlags& flags) {
  TESSERA_ASSIGN_OR_RETURN(CaseList list, ReadCases(flags.cases, flags.dtypes));
  TESSERA_ASSIGN_OR_RETURN(Context context, OpenContext(flags));
  CaseSession session(std::move(context));
  if (!flags.tuning.empty()) {
    TESSERA_ASSIGN_OR_RETURN(session.tuning_, LoadTuning(flags.tuning, session.context_.info()));
  }
  session.list_.unsupported = std::move(list.unsupported);
  for (const auto& [name, c] : list.cases) {
    TESSERA_ASSIGN_OR_RETURN(const auto variants, VariantsOf(c, flags.cases, session.context_));
    for (const std::optional<Variant>& variant : variants) {
      if (absl::StrContains(FormatCase({c.problem, variant}), flags.cases.filter))
        session.list_.cases.push_back({name, {c.problem, variant}});
    }
  }
  if (session.cases().empty() && !list.cases.empty())
    return InvalidArgument("--filter leaves no case");
  return session;
}

bool CaseSession::IsHeuristicChoice(const Plan& plan) {
  const absl::StatusOr<Implementation> implementation = FindImplementation(plan.problem().op());
  return implementation.ok() &&
         implementation->choose(plan.problem(), PlanningInfo(plan.context())).variant ==
             plan.variant();
}

PlanOptions CaseSession::OptionsOf(const Case& c) const {
  return {.variant = c.variant, .tuning = tuning_ ? &*tuning_ : nullptr};
}

absl::StatusOr<Selection> CaseSession::Select(const Case& c) const {
  TESSERA_ASSIGN_OR_RETURN(const Implementation implementation, FindImplementation(c.problem.op()));
  TESSERA_ASSIGN_OR_RETURN(Selection selection, SelectVariant(PlanningInfo(context_), c.problem,
                                                              implementation, OptionsOf(c)));
  PrintWarnings(selection.warnings);
  return selection;
}

absl::StatusOr<Plan> CaseSession::PlanOf(const Case& c) const {
  TESSERA_ASSIGN_OR_RETURN(const Implementation implementation, FindImplementation(c.problem.op()));
  TESSERA_ASSIGN_OR_RETURN(Plan plan,
                           Plan::Create(context_, c.problem, implementation, OptionsOf(c)));
  PrintWarnings(plan.warnings());
  return plan;
}

}  // namespace tessera
