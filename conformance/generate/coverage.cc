#include "conformance/generate/coverage.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "conformance/check/capability.h"
#include "conformance/generate/dry_run.h"
#include "conformance/generate/options.h"
#include "conformance/generate/variants.h"
#include "conformance/generate/written_cases.h"
#include "conformance/sweep/dimensions.h"
#include "core/math.h"
#include "core/status.h"
#include "core/threads.h"

namespace tessera::conformance {
namespace {

constexpr char kKernel[] = "kernel ";
constexpr char kPath[] = "path ";

// How a kernel reaches one of the problem's tensors. Empty for an optional input in a buffer.
std::string PathOf(const KernelArgument& argument, const TensorView& view, const Problem& problem) {
  const std::vector<Slot>& slots = problem.op().signature().slots;
  const auto slot = std::ranges::find(slots, view.source, &Slot::name);
  const TensorType& type = argument.tensor;
  if (slot == slots.end()) return "";
  if (type.storage != Storage::kBuffer) return std::string(NameOf(view.info.storage));
  if (slot->role == Slot::Role::kOptionalInput || view.info.elements() < 2) return "";
  if (type.unit_axis < 0) return "strided";
  return type.alignment * SizeOf(type.dtype) < 16 ? "unaligned" : "aligned";
}

// The places where a launch's work does not come out even.
std::vector<std::string> TailsOf(const Launch& launch, const Variant& variant) {
  std::vector<std::string> tails;
  const auto& required = launch.kernel.required_local_size;
  const std::array<int, 3> local =
      required.value_or(launch.local_size_hint.value_or(std::array{1, 1, 1}));
  int64_t shares = 1;  // Work-items, or groups where those work together.
  for (int i = 0; i < 3; ++i) {
    const int64_t items = launch.window.dimension(i).iterations();
    if (items > local[i] && items % local[i] != 0) tails.emplace_back("a partial work-group");
    shares *= required ? CeilDiv(items, local[i]) : items;
  }
  for (const KernelArgument& argument : launch.kernel.arguments) {
    const auto view = launch.tensors.find(argument.name);
    if (argument.kind == KernelArgument::Kind::kStorage && view != launch.tensors.end() &&
        argument.tensor.access != Access::kRead) {
      const int64_t elements = view->second.info.elements();
      if (elements > shares && elements % shares != 0) tails.emplace_back("a partial tile");
    }
    // A loop's length, which the variant's parameter of that name divides into steps.
    const int64_t* length = argument.preset ? std::get_if<int64_t>(&*argument.preset) : nullptr;
    const int64_t step =
        std::max(ParameterOf(variant, argument.name), ParameterOf(variant, argument.name + "0"));
    if (length != nullptr && step > 1 && *length > step)
      tails.push_back((*length % step != 0 ? "a partial step of " : "whole steps of ") +
                      argument.name);
  }
  return tails;
}

// Each variant that brings a new parameter value runs once. Each probe's variant, and the first of
// each method, also meet other sizes, strides and kinds of image.
std::vector<Case> TrialsOf(const Operator& op, std::span<const Case> probes,
                           std::span<const FoundVariant> all_found, const DeviceInfo& device) {
  constexpr int kSizes = 4;
  const DryRun dry_run(op, device);
  std::vector<Case> starts;
  std::set<std::string> methods;
  for (const Case& c : probes) {
    if (!IsSmall(c.problem)) continue;
    starts.push_back({c.problem, dry_run.VariantOf(c)});
    methods.insert(MethodOf(*starts.back().variant));
  }
  std::vector<Case> trials = starts;
  for (const FoundVariant& found : all_found) {
    if (found.problem.op().name() != op.name() || found.goals.empty()) continue;
    if (!methods.insert(MethodOf(found.variant)).second) continue;
    const auto start = std::ranges::find_if(trials, [&](const Case& c) {
      return dry_run.ProgramsOf(c.problem, found.variant).has_value();
    });
    if (start != trials.end()) starts.push_back({start->problem, found.variant});
  }
  Random random(1);
  for (const auto& [problem, variant] : starts) {
    const auto add = [&, &variant = variant](const std::optional<Problem>& changed) {
      if (changed) trials.push_back({*changed, variant});
    };
    const Dimensions dimensions(problem);
    for (int i = 0; i < kSizes; ++i) {
      Dims extents = dimensions.extents();
      for (size_t j = 0; j < extents.size(); ++j)
        extents[j] += extents[j] > 4 ? dimensions.step(j) * random.Between(0, 16) : 0;
      add(dimensions.Resized(extents));
    }
    if (!methods.insert("varied " + MethodOf(*variant)).second) continue;
    for (const Placement placement : kViewPlacements) add(IfOk(Placed(problem, placement)));
    for (const std::string& option : OptionsOf(op, device)) {
      if (absl::StrContains(option, "_storage=")) add(WithOption(problem, option));
    }
  }
  return trials;
}

// An image over a buffer needs rows of whole pixels, which the pairs of a complex tensor never are.
bool IsPossible(const std::string& option, const Problem& probe) {
  const TensorInfo* info = probe.Find(option.substr(0, option.rfind("_storage=")));
  if (!option.ends_with("=image2d_buffer") || info == nullptr) return true;
  const Dimensions dimensions(probe);
  Dims extents = dimensions.extents();
  for (int64_t& extent : extents) extent *= extent > 3 ? kPixelLanes : 1;
  return WithOption(dimensions.Resized(extents).value_or(probe), option).has_value();
}

absl::StatusOr<std::vector<Goal>> GoalsOfGroup(const OperatorGroup& group, const DeviceInfo& device,
                                               std::span<const std::string> ops, Tier tier) {
  TESSERA_ASSIGN_OR_RETURN(const std::vector<FoundVariant> all_found,
                           SurveyVariants(group, device, std::max(tier, Tier::kDefault)));
  std::vector<Goal> goals;
  std::set<std::string> kernels;  // Operators share kernels, so only the first has such a goal.
  for (const Operator& op : group) {
    std::set<std::string> own;
    for (const FoundVariant& found : all_found) {
      if (found.problem.op().name() == op.name())
        own.insert(found.goals.begin(), found.goals.end());
    }
    std::erase_if(own, [&](const std::string& what) {
      return tier != Tier::kFull && what.starts_with("choice ");
    });
    TESSERA_ASSIGN_OR_RETURN(const std::vector<Case> probes, ProbesOf(op, device));
    for (const Case& trial : TrialsOf(op, probes, all_found, device)) {
      for (const std::string& what : ReachedBy(trial, device)) {
        if (what.starts_with(kPath) || (what.starts_with(kKernel) && kernels.insert(what).second))
          own.insert(what);
      }
    }
    if (!IsSelected(op.name(), ops)) continue;
    for (const std::string& what : OptionsOf(op, device)) {
      if (probes.empty() || IsPossible(what, probes.front().problem))
        goals.push_back({op.name(), what});
    }
    for (const std::string& what : own) goals.push_back({op.name(), what});
  }
  return goals;
}

}  // namespace

absl::StatusOr<std::vector<Goal>> GoalsOf(const DeviceInfo& device,
                                          std::span<const std::string> ops, Tier tier) {
  TESSERA_ASSIGN_OR_RETURN(const std::vector<OperatorGroup> groups, OperatorGroupsOf(ops));
  const auto goals_of = [&](size_t i) { return GoalsOfGroup(groups[i], device, ops, tier); };
  std::vector<Goal> goals;
  for (absl::StatusOr<std::vector<Goal>>& some : ParallelMap(groups.size(), goals_of)) {
    TESSERA_RETURN_IF_ERROR(some.status());
    std::ranges::move(*some, std::back_inserter(goals));
  }
  return goals;
}

std::vector<std::string> ReachedBy(const Case& c, const DeviceInfo& device) {
  const Problem& problem = c.problem;
  if (IsEmpty(problem) || MissingForTensors(problem, device)) return {};
  const DryRun dry_run(problem.op(), device);
  const Variant variant = dry_run.VariantOf(c);
  const absl::StatusOr<Recipe> recipe = dry_run.Write(problem, variant);
  if (!recipe.ok() || recipe->launches.empty()) return {};
  std::set<std::string> reached;
  for (const auto& some : {OptionsIn(problem), GoalsIn(variant)})
    reached.insert(some.begin(), some.end());
  for (const Launch& launch : recipe->launches) {
    if (launch.window.iterations() == 0) continue;
    const std::string kernel = absl::StrCat(kKernel, launch.kernel.name, " of ", MethodOf(variant));
    reached.insert(kernel);
    for (const std::string& tail : TailsOf(launch, variant))
      reached.insert(absl::StrCat(kernel, ": ", tail));
    for (const KernelArgument& argument : launch.kernel.arguments) {
      const auto view = launch.tensors.find(argument.name);
      if (argument.kind != KernelArgument::Kind::kStorage || view == launch.tensors.end()) continue;
      if (const std::string path = PathOf(argument, view->second, problem); !path.empty())
        reached.insert(
            absl::StrCat(kPath, "of ", MethodOf(variant), ": ", view->second.source, " ", path));
    }
  }
  return {reached.begin(), reached.end()};
}

void CountGoals(const DeviceInfo& device, std::span<const Result> results,
                std::vector<Goal>& goals) {
  std::map<std::pair<std::string, std::string>, Goal*> by_name;
  for (Goal& goal : goals) by_name[{goal.op, goal.what}] = &goal;
  const std::vector<Operator> operators = RegisteredOperators();
  std::mutex mutex;
  ParallelFor(results.size(), CoreCount(), [&](size_t i, size_t /*thread*/) {
    if (results[i].outcome == Outcome::kSkipped) return;
    const absl::StatusOr<Case> c = ParseCase(results[i].line, operators);
    if (!c.ok()) return;
    const std::vector<std::string> reached = ReachedBy(*c, device);
    const std::scoped_lock lock(mutex);
    for (const std::string& what : reached) {
      const auto goal = by_name.find({c->problem.op().name(), what});
      if (goal != by_name.end())
        ++(results[i].outcome == Outcome::kPassed ? goal->second->passed : goal->second->failed);
    }
  });
}

}  // namespace tessera::conformance
