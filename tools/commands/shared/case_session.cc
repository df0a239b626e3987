#include "tools/commands/shared/case_session.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <set>

#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "core/status.h"
#include "tools/io/console.h"

namespace tessera {
namespace {

constexpr int kTriesForADraw = 200;

// An unset one forces nothing.
absl::StatusOr<std::vector<std::optional<Variant>>> VariantsOf(const Case& c,
                                                               const CaseFlags& flags,
                                                               const Context& context) {
  std::vector<std::optional<Variant>> variants;
  if (flags.all_variants) {
    TESSERA_ASSIGN_OR_RETURN(const std::vector<Variant> listed,
                             conformance::ListedVariants(c.problem, PlanningInfo(context)));
    variants.assign(listed.begin(), listed.end());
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

conformance::CaseFilter CaseFilterOf(const CommonFlags& flags) {
  const CaseFlags& cases = flags.cases;
  conformance::CaseFilter filter = {.ops = {cases.ops.begin(), cases.ops.end()},
                                    .filters = {cases.filters.begin(), cases.filters.end()},
                                    .excludes = {cases.excludes.begin(), cases.excludes.end()}};
  for (const DataType dtype : flags.dtypes) filter.dtypes.emplace(NameOf(dtype));
  return filter;
}

CaseSession::CaseSession(CommonFlags flags, Context context,
                         std::vector<conformance::SweepLine> lines)
    : flags_(std::move(flags)),
      filter_(CaseFilterOf(flags_)),
      context_(std::move(context)),
      lines_(std::move(lines)),
      sweep_(PlanningInfo(context_)) {}

absl::StatusOr<CaseSession> CaseSession::OpenEmpty(const CommonFlags& flags) {
  TESSERA_ASSIGN_OR_RETURN(auto lines, ReadSweepLines(flags.cases, flags.dtypes));
  TESSERA_ASSIGN_OR_RETURN(Context context, OpenContext(flags));
  CaseSession session(flags, std::move(context), std::move(lines));
  if (!flags.tuning.empty()) {
    TESSERA_ASSIGN_OR_RETURN(session.tuning_, LoadTuning(flags.tuning, session.context_.info()));
  }
  return session;
}

absl::Status CaseSession::AddVariants(const NamedCase& c, std::vector<NamedCase>& cases) {
  TESSERA_ASSIGN_OR_RETURN(const auto variants, VariantsOf(c.value, flags_.cases, context_));
  for (const std::optional<Variant>& variant : variants) {
    Case forced = {c.value.problem, variant};
    if (filter_.has_patterns() && !filter_.KeepsLine(FormatCase(forced))) continue;
    if (c.swept && !flags_.cases.variants.empty()) {
      TESSERA_ASSIGN_OR_RETURN(const bool legal, sweep_.Admits(forced));
      if (!legal) continue;
    }
    cases.push_back({c.name, std::move(forced), c.swept});
  }
  return absl::OkStatus();
}

absl::StatusOr<CaseSession> CaseSession::Open(const CommonFlags& flags) {
  if (flags.cases.draw > 0) {
    TESSERA_ASSIGN_OR_RETURN(CaseSession session, OpenToDraw(flags));
    TESSERA_RETURN_IF_ERROR(session.ListADraw());
    return session;
  }
  TESSERA_ASSIGN_OR_RETURN(CaseSession session, OpenEmpty(flags));
  TESSERA_ASSIGN_OR_RETURN(CaseList list, ReadCases(flags.cases, std::exchange(session.lines_, {}),
                                                    flags.dtypes, session.sweep_));
  session.list_.unsupported = std::move(list.unsupported);
  // The flags' variants replace a line's own, which may leave several of its cases the same.
  const bool forces = flags.cases.all_variants || !flags.cases.variants.empty();
  std::set<std::string> problems;
  for (NamedCase& c : list.cases) {
    if (forces && c.swept && !problems.insert(c.name).second) continue;
    TESSERA_RETURN_IF_ERROR(session.AddVariants(NamedCase(std::move(c)), session.list_.cases));
  }
  PrintLeftOut(session.sweep_);
  if (!session.cases().empty() || list.cases.empty()) return session;
  if (!session.filter_.has_patterns()) return InvalidArgument("--variant is legal for no case");
  return InvalidArgument(flags.cases.filters.empty() ? "--exclude" : "--filter", " leaves no case");
}

absl::StatusOr<CaseSession> CaseSession::OpenToDraw(const CommonFlags& flags) {
  constexpr int64_t kSample = 64;
  if (!flags.cases.workloads.empty())
    return InvalidArgument(flags.cases.draw > 0 ? "--draw" : "--random",
                           " draws from lines, not tables");
  TESSERA_ASSIGN_OR_RETURN(CaseSession session, OpenEmpty(flags));
  if (session.lines_.empty()) return InvalidArgument("no case to run: the files hold none");
  for (const conformance::SweepLine& line : session.lines_) {
    TESSERA_ASSIGN_OR_RETURN(std::vector<Case> sample, session.sweep_.CasesOf(line, kSample));
    std::vector<NamedCase> unused;
    if (!sample.empty())
      TESSERA_RETURN_IF_ERROR(session.AddVariants({"", sample[0], true}, unused));
  }
  return session;
}

absl::Status CaseSession::ListADraw() {
  conformance::Random random(flags_.cases.draw_seed);
  std::deque<const conformance::SweepLine*> turns;
  for (const conformance::SweepLine& line : lines_) {
    turns.push_back(&line);
    std::swap(turns.back(), turns[random.Next() % turns.size()]);
  }
  // A line that has nothing new within the limits gets no more turns.
  std::set<std::string> drawn;
  for (; std::ssize(drawn) < flags_.cases.draw && !turns.empty(); turns.pop_front()) {
    for (int tries = 0; tries < kTriesForADraw; ++tries) {
      TESSERA_ASSIGN_OR_RETURN(const std::vector<NamedCase> cases, Draw(*turns.front(), random));
      if (cases.empty() || !drawn.insert(FormatCase(cases.front().value)).second) continue;
      list_.cases.insert(list_.cases.end(), cases.begin(), cases.end());
      turns.push_back(turns.front());
      break;
    }
  }
  if (drawn.empty()) return InvalidArgument("--draw found no case that the other flags keep");
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NamedCase>> CaseSession::Draw(conformance::Random& random) {
  return Draw(conformance::Pick(lines_, random), random);
}

absl::StatusOr<std::vector<NamedCase>> CaseSession::Draw(const conformance::SweepLine& line,
                                                         conformance::Random& random) {
  TESSERA_ASSIGN_OR_RETURN(const auto c, sweep_.Draw(line, random));
  std::vector<NamedCase> cases;
  if (c && KeepsSwept(flags_.cases, flags_.dtypes, *c))
    TESSERA_RETURN_IF_ERROR(AddVariants({FormatProblem(c->problem), *c, true}, cases));
  return cases;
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
