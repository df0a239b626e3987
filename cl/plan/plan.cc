#include "cl/plan/plan.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/match.h"
#include "cl/plan/compiled_recipe.h"
#include "cl/plan/selector.h"
#include "cl/plan/tensor_checks.h"
#include "cl/runtime/image_size.h"
#include "cl/runtime/internals.h"
#include "cl/targets/lowerings.h"
#include "cl/targets/self_test.h"
#include "cl/targets/tensor_cores.h"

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

// The way out on a driver where a self-test itself does harm.
absl::Status CheckNotTurnedOff(const char* variable) {
  if (absl::NullSafeStringView(std::getenv(variable)) != "0") return absl::OkStatus();
  return Unimplemented(variable, " is 0");
}

}  // namespace

absl::Status CheckAmpereInstructions(const Context& context) {
  return RuntimeInternals::CheckOnce(context, "ampere_instructions", [&]() -> absl::Status {
    TESSERA_RETURN_IF_ERROR(CheckNotTurnedOff("TESSERA_AMPERE"));
    if (!HasMma(context.info()))
      return Unimplemented("the device is no Ampere or later GPU on NVIDIA's driver");
    TESSERA_ASSIGN_OR_RETURN(const SelfTest test, SubgroupSelfTest(*LoweringFor(context.info())));
    return WithContext("the self-test failed", RunSelfTest(context, test));
  });
}

absl::Status CheckHopperInstructions(const Context& context) {
  // Hopper's kernels use Ampere's instructions too.
  if (HasMma(context.info())) TESSERA_RETURN_IF_ERROR(CheckAmpereInstructions(context));
  return RuntimeInternals::CheckOnce(context, "hopper_instructions", [&]() -> absl::Status {
    TESSERA_RETURN_IF_ERROR(CheckNotTurnedOff("TESSERA_HOPPER"));
    const std::optional<SelfTest> test = TensorCoresNamed("wgmma").self_test(context.info());
    if (!test.has_value()) return Unimplemented("the device is no Hopper GPU on NVIDIA's driver");
    return WithContext("the self-test failed", RunSelfTest(context, *test));
  });
}

DeviceInfo PlanningInfo(const Context& context) {
  DeviceInfo device = context.info();
  if (HasMma(device) && !CheckAmpereInstructions(context).ok())
    device.nvidia_compute_capability = 0;
  device.hopper_instructions = HasMma(device) && CheckHopperInstructions(context).ok();
  // The groups that kernels require have one dimension.
  device.max_work_group_size = std::min(device.max_work_group_size, device.max_work_item_sizes[0]);
  return device;
}

absl::StatusOr<Selection> SelectVariant(const DeviceInfo& device, const Problem& problem,
                                        const Implementation& implementation,
                                        const PlanOptions& options) {
  Selection selection;
  const auto accept = [](const Recipe&) { return absl::OkStatus(); };
  TESSERA_RETURN_IF_ERROR(
      NamingOperator(problem, Select(device, problem, implementation, options, accept, selection)));
  return selection;
}

struct Plan::State {
  Problem problem;
  bool relocatable = false;
  Selection selection;
  std::optional<CompiledRecipe> compiled;  // Of selection.recipe. Set in every Plan.
};

absl::StatusOr<Plan> Plan::Create(const Context& context, const Problem& problem,
                                  const Implementation& implementation,
                                  const PlanOptions& options) {
  auto state = std::make_shared<State>(State{problem, options.relocatable});
  const auto compile = [&](const Recipe& recipe) -> absl::Status {
    TESSERA_ASSIGN_OR_RETURN(state->compiled,
                             CompiledRecipe::Create(context, recipe, options.unbuilt));
    return absl::OkStatus();
  };
  const DeviceInfo device = PlanningInfo(context);
  TESSERA_RETURN_IF_ERROR(NamingOperator(problem, CheckImages(device, problem)));
  TESSERA_RETURN_IF_ERROR(NamingOperator(
      problem, Select(device, problem, implementation, options, compile, state->selection)));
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
  absl::Status status = CheckSlots(context(), problem(), tensors, state_->relocatable,
                                   options.packed != nullptr ? &packings() : nullptr);
  if (status.ok()) status = CheckAliasing(problem(), tensors, recipe().in_place_inputs);
  if (status.ok() && options.workspace.has_value()) {
    status = CheckWorkspace(context(), *options.workspace, workspace_bytes(), tensors);
  }
  if (!status.ok()) return NamingOperator(problem(), status);
  absl::StatusOr<Binding> binding = state_->compiled->Bind(
      tensors, problem().tensors(), options,
      absl::StrCat(options.name, options.name.empty() ? "" : ": ", problem().op().name()));
  if (!binding.ok()) return NamingOperator(problem(), binding.status());
  return binding;
}

const Packings& Plan::packings() const { return state_->compiled->packings(); }

absl::StatusOr<Tensors> Plan::Pack(const Context& context, const Tensors& slots) const {
  absl::StatusOr<Tensors> packed =
      state_->compiled->Pack(context, slots, problem().tensors(), problem().op().name());
  if (!packed.ok()) return NamingOperator(problem(), packed.status());
  return packed;
}

absl::Status RunOnce(const Plan& plan, const Tensors& tensors) {
  const ErrorScope error_scope(plan.context());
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
