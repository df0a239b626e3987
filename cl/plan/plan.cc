#include "cl/plan/plan.h"

#include <cstdlib>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "cl/plan/compiled_recipe.h"
#include "cl/plan/tensor_checks.h"
#include "cl/runtime/image_size.h"
#include "cl/runtime/internals.h"
#include "cl/targets/self_test.h"

namespace tessera {
namespace {

absl::Status NamingOperator(const Problem& problem, const absl::Status& status) {
  const std::string& name = problem.op().name();
  return absl::StartsWith(status.message(), name + ":") ? status : WithContext(name, status);
}

absl::Status CheckImages(const DeviceInfo& device, const Problem& problem) {
  for (const auto& [slot, info] : problem.tensors()) {
    if (info.storage == Storage::kBuffer) continue;
    TESSERA_RETURN_IF_ERROR(WithContext(slot, CheckImageLimits(device, info)));
  }
  return absl::OkStatus();
}

// Tries variants in turn, until one is written and `accept` takes its recipe.
class Selector {
 public:
  Selector(DeviceInfo device, const Problem& problem, const Implementation& implementation,
           absl::FunctionRef<absl::Status(const Recipe&)> accept, Selection& selection)
      : device_(std::move(device)),
        problem_(problem),
        implementation_(implementation),
        accept_(accept),
        selection_(selection) {}

  absl::Status Select(const PlanOptions& options) {
    if (options.variant.has_value()) return Try({*options.variant, "The caller forced it."});
    if (options.tuning != nullptr && TryTuned(*options.tuning)) return absl::OkStatus();
    device_.weigh_launches |= options.weigh_launches;
    return TryHeuristic();
  }

 private:
  absl::Status Write(const Choice& choice) {
    TESSERA_ASSIGN_OR_RETURN(selection_.recipe,
                             implementation_.write(problem_, device_, choice.variant));
    selection_.variant = choice.variant;
    selection_.reason = choice.reason;
    return absl::OkStatus();
  }

  absl::Status Try(const Choice& choice) {
    TESSERA_RETURN_IF_ERROR(Write(choice));
    return accept_(selection_.recipe);
  }

  void Warn(absl::string_view origin, const Variant& variant, absl::string_view why) {
    selection_.warnings.push_back(absl::StrCat(problem_.op().name(), ": passed over the ", origin,
                                               " variant ", FormatVariant(variant), ": ", why));
  }

  bool TryTuned(const TuningTable& table) {
    const TuningEntry* entry = table.Find(device_, problem_);
    if (entry == nullptr) {
      if (const TuningEntry* stale = table.FindStale(device_, problem_)) {
        Warn("tuned", stale->variant,
             absl::StrCat("it is stale: it was measured with driver ", stale->driver,
                          ", and this is ", device_.driver_version));
      }
      selection_.warnings.insert(selection_.warnings.end(), table.warnings().begin(),
                                 table.warnings().end());
      return false;
    }
    const absl::Status status =
        Try({entry->variant, "The tuning file has it as the fastest on this device and driver."});
    if (!status.ok()) Warn("tuned", entry->variant, status.message());
    return status.ok();
  }

  // A kernel's own work-group limit is known only once it is built, so a heuristic can miss it.
  absl::Status TryHeuristic() {
    const Choice choice = implementation_.choose(problem_, device_);
    TESSERA_RETURN_IF_ERROR(Write(choice));
    absl::Status status = accept_(selection_.recipe);
    if (!absl::IsUnimplemented(status)) return status;
    const std::vector<Variant> variants = implementation_.variants(problem_, device_);
    if (variants.empty()) return status;
    Warn("heuristic's", choice.variant, status.message());
    return Try({variants.front(), "It is the simplest, and the device refused the heuristic's."});
  }

  DeviceInfo device_;
  const Problem& problem_;
  const Implementation& implementation_;
  absl::FunctionRef<absl::Status(const Recipe&)> accept_;
  Selection& selection_;
};

}  // namespace

absl::Status CheckHopperInstructions(const Context& context) {
  return RuntimeInternals::CheckOnce(context, "hopper_instructions", [&] {
    // The way out on a driver where the self-test itself does harm.
    if (absl::NullSafeStringView(std::getenv("TESSERA_HOPPER")) == "0") {
      return Unimplemented("TESSERA_HOPPER is 0");
    }
    const std::optional<SelfTest> test = HopperSelfTest(context.info());
    if (!test.has_value()) return Unimplemented("the device is no Hopper GPU on NVIDIA's driver");
    return WithContext("the self-test failed", RunSelfTest(context, *test));
  });
}

DeviceInfo PlanningInfo(const Context& context) {
  DeviceInfo device = context.info();
  device.hopper_instructions = CheckHopperInstructions(context).ok();
  return device;
}

absl::StatusOr<Selection> SelectVariant(const DeviceInfo& device, const Problem& problem,
                                        const Implementation& implementation,
                                        const PlanOptions& options) {
  Selection selection;
  const auto accept = [](const Recipe&) { return absl::OkStatus(); };
  TESSERA_RETURN_IF_ERROR(NamingOperator(
      problem, Selector(device, problem, implementation, accept, selection).Select(options)));
  return selection;
}

struct Plan::State {
  Problem problem;
  Selection selection;
  std::optional<CompiledRecipe> compiled;  // Of selection.recipe. Set in every Plan.
};

absl::StatusOr<Plan> Plan::Create(const Context& context, const Problem& problem,
                                  const Implementation& implementation,
                                  const PlanOptions& options) {
  auto state = std::make_shared<State>(State{.problem = problem});
  const auto compile = [&](const Recipe& recipe) -> absl::Status {
    TESSERA_ASSIGN_OR_RETURN(state->compiled, CompiledRecipe::Create(context, recipe));
    return absl::OkStatus();
  };
  const DeviceInfo device = PlanningInfo(context);
  TESSERA_RETURN_IF_ERROR(NamingOperator(problem, CheckImages(device, problem)));
  TESSERA_RETURN_IF_ERROR(NamingOperator(
      problem,
      Selector(device, problem, implementation, compile, state->selection).Select(options)));
  return Plan(std::move(state));
}

const Context& Plan::context() const { return state_->compiled->context(); }
const Problem& Plan::problem() const { return state_->problem; }
const Variant& Plan::variant() const { return state_->selection.variant; }
const std::string& Plan::reason() const { return state_->selection.reason; }
const std::vector<std::string>& Plan::warnings() const { return state_->selection.warnings; }
int64_t Plan::workspace_bytes() const { return state_->compiled->workspace_bytes(); }
const Numerics& Plan::numerics() const { return recipe().numerics; }
const Recipe& Plan::recipe() const { return state_->selection.recipe; }

absl::StatusOr<Binding> Plan::Bind(const Tensors& tensors, const BindOptions& options) const {
  absl::Status status = CheckSlots(context(), problem(), tensors);
  if (status.ok()) status = CheckAliasing(problem(), tensors, recipe().in_place_inputs);
  if (status.ok() && options.workspace.has_value()) {
    status = CheckWorkspace(context(), *options.workspace, workspace_bytes(), tensors);
  }
  if (!status.ok()) return NamingOperator(problem(), status);
  BindOptions named = options;
  absl::StrAppend(&named.name, options.name.empty() ? "" : ": ", problem().op().name());
  absl::StatusOr<Binding> binding = state_->compiled->Bind(tensors, named);
  if (!binding.ok()) return NamingOperator(problem(), binding.status());
  return binding;
}

absl::Status RunOnce(const Plan& plan, const Tensors& tensors) {
  const Isolation isolation(plan.context());
  const absl::StatusOr<Binding> binding = plan.Bind(tensors);
  Event done;
  absl::Status status = binding.ok() ? binding->Run({}, &done) : binding.status();
  if (status.ok()) return done.Wait();
  // Bad arguments are refused before any launch.
  if (!absl::IsInvalidArgument(status)) plan.context().Finish().IgnoreError();
  return status;
}

TensorInfos InfosOf(const Tensors& tensors) {
  TensorInfos infos;
  for (const auto& [name, tensor] : tensors) infos.emplace(name, tensor.info());
  return infos;
}

}  // namespace tessera
