#include "tools/session.h"

#include "cl/ops/registry.h"
#include "core/status.h"
#include "tools/console.h"

namespace tessera {

absl::StatusOr<Context> OpenContext(const CommonFlags& flags) {
  ContextOptions options;
  if (!flags.target.empty()) {
    TESSERA_ASSIGN_OR_RETURN(options.target, ParseTarget(flags.target));
  }
  return Context::Create(flags.device, options);
}

absl::StatusOr<TuningTable> LoadTuning(const std::string& path) {
  TESSERA_ASSIGN_OR_RETURN(TuningTable table, TuningTable::Load(path));
  PrintWarnings(table.warnings());
  return table;
}

absl::StatusOr<Session> Session::Open(const CommonFlags& flags) {
  TESSERA_ASSIGN_OR_RETURN(Context context, OpenContext(flags));
  Session session(std::move(context));
  session.all_variants_ = flags.all_variants;
  for (const std::string& text : flags.variants) {
    std::optional<Variant>& variant = session.variants_.emplace_back();
    if (text == "default") continue;
    TESSERA_ASSIGN_OR_RETURN(variant, ParseVariant(text));
  }
  if (!flags.tuning.empty()) {
    TESSERA_ASSIGN_OR_RETURN(session.tuning_, LoadTuning(flags.tuning));
  }
  return session;
}

absl::StatusOr<std::vector<NamedCase>> Session::Expand(const std::vector<NamedCase>& cases) const {
  std::vector<NamedCase> expanded;
  for (const auto& [name, c] : cases) {
    std::vector<std::optional<Variant>> variants = variants_;
    if (all_variants_) {
      TESSERA_ASSIGN_OR_RETURN(const Implementation implementation,
                               FindImplementation(c.problem.op()));
      const DeviceInfo device = PlanningInfo(context_);
      variants = {implementation.choose(c.problem, device).variant};
      for (const Variant& variant : implementation.variants(c.problem, device)) {
        if (variant != variants.front()) variants.emplace_back(variant);
      }
    }
    if (variants.empty()) expanded.push_back({name, c});
    for (const auto& variant : variants) expanded.push_back({name, {c.problem, variant}});
  }
  return expanded;
}

bool Session::IsHeuristicChoice(const Plan& plan) {
  const absl::StatusOr<Implementation> implementation = FindImplementation(plan.problem().op());
  return implementation.ok() &&
         implementation->choose(plan.problem(), PlanningInfo(plan.context())).variant ==
             plan.variant();
}

PlanOptions Session::OptionsOf(const Case& c) const {
  return {.variant = c.variant, .tuning = tuning_ ? &*tuning_ : nullptr};
}

absl::StatusOr<Selection> Session::Select(const Case& c) const {
  TESSERA_ASSIGN_OR_RETURN(const Implementation implementation, FindImplementation(c.problem.op()));
  TESSERA_ASSIGN_OR_RETURN(Selection selection, SelectVariant(PlanningInfo(context_), c.problem,
                                                              implementation, OptionsOf(c)));
  PrintWarnings(selection.warnings);
  return selection;
}

absl::StatusOr<Plan> Session::PlanOf(const Case& c) const {
  TESSERA_ASSIGN_OR_RETURN(const Implementation implementation, FindImplementation(c.problem.op()));
  TESSERA_ASSIGN_OR_RETURN(Plan plan,
                           Plan::Create(context_, c.problem, implementation, OptionsOf(c)));
  PrintWarnings(plan.warnings());
  return plan;
}

}  // namespace tessera
