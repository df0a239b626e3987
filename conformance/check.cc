#include "conformance/check.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "cl/plan/plan.h"
#include "conformance/bounds.h"
#include "conformance/capability.h"
#include "conformance/compare.h"
#include "conformance/formula.h"
#include "conformance/guarded_tensor.h"
#include "conformance/inputs.h"
#include "conformance/random.h"
#include "conformance/sample.h"
#include "conformance/tile.h"
#include "core/math.h"
#include "core/status.h"
#include "reference/reference.h"
#include "xxhash.h"

namespace tessera::conformance {
namespace {

// A small output can be vacuous by chance, so its inputs are drawn again.
constexpr int kDraws = 32;

uint64_t SeedFor(const Problem& problem, uint64_t seed) {
  const std::string line = FormatProblem(problem);
  return XXH64(line.data(), line.size(), seed);
}

// One plan on guarded tensors, run on one set of inputs after another.
class Trial {
 public:
  Trial(const Plan& plan, const Formula& formula, uint64_t seed, Result& result)
      : plan_(plan),
        problem_(plan.problem()),
        formula_(formula),
        result_(result),
        random_(SeedFor(problem_, seed)),
        got_(problem_.tensor(kOutput).dtype, problem_.tensor(kOutput).shape),
        sampled_(NeedsSampling(got_.shape(), formula.terms)) {}

  absl::Status RunAllPasses() {
    TESSERA_RETURN_IF_ERROR(Allocate());
    const Fill random = RandomFill(problem_, formula_);
    const Fill first = ExactFill(problem_, formula_).value_or(random);
    // Outside a sample, only a finite result can be told from poison.
    if (!(sampled_ && first.extreme)) TESSERA_RETURN_IF_ERROR(RunPass({.fill = first}));
    TESSERA_RETURN_IF_ERROR(RunPass({.fill = random}));
    if (sampled_) return absl::OkStatus();
    // Without constants, the passes above have already shared one binding.
    if (HasConstants()) {
      TESSERA_RETURN_IF_ERROR(
          WithContext("run again", RunPass({.fill = random, .keep_constants = true})));
    }
    for (const std::string& slot : plan_.recipe().in_place_inputs) {
      if (!CanBeOutput(slot)) continue;
      TESSERA_RETURN_IF_ERROR(WithContext(absl::StrCat("with ", slot, " in place"),
                                          RunPass({.fill = random, .in_place = slot})));
    }
    return absl::OkStatus();
  }

 private:
  struct Pass {
    Fill fill;
    bool keep_constants = false;
    std::string in_place;  // An input that is bound to the output's memory.
  };

  bool HasConstants() const {
    return std::ranges::any_of(problem_.tensors(),
                               [](const auto& entry) { return entry.second.constant; });
  }

  bool CanBeOutput(const std::string& slot) const {
    const TensorInfo* input = problem_.Find(slot);
    return input != nullptr && *input == problem_.tensor(kOutput);
  }

  absl::Status Allocate() {
    for (const auto& [slot, info] : problem_.tensors()) {
      TESSERA_ASSIGN_OR_RETURN(GuardedTensor tensor, GuardedTensor::Create(plan_.context(), info));
      slots_.emplace(slot, std::move(tensor));
    }
    if (plan_.workspace_bytes() == 0) return absl::OkStatus();
    // A float type, so that its poison is NaN.
    const TensorInfo info(DataType::kF16, {CeilDiv(plan_.workspace_bytes(), 2)});
    TESSERA_ASSIGN_OR_RETURN(workspace_, GuardedTensor::Create(plan_.context(), info));
    return absl::OkStatus();
  }

  absl::Status RunPass(const Pass& pass) {
    absl::Status status = Draw(pass);
    if (status.ok()) status = Load(pass);
    if (status.ok()) status = Run(pass);
    if (status.ok()) status = Judge(pass.fill);
    if (status.ok() && sampled_ && !IsFloat(got_.dtype())) status = CheckAllWritten();
    return WithContext(absl::StrCat("on ", pass.fill.name), status);
  }

  absl::Status Draw(const Pass& pass) {
    std::optional<std::string> vacuous;
    for (int draw = 0; draw < (sampled_ ? 1 : kDraws); ++draw) {
      DrawInputs(problem_, pass.fill, pass.keep_constants, random_, inputs_);
      TESSERA_ASSIGN_OR_RETURN(expected_, ComputeExpected(pass.fill));
      if (pass.fill.extreme) return absl::OkStatus();
      vacuous = WhyVacuous(problem_, formula_, expected_);
      // Kept constants have passed this test already, with other inputs.
      if (!vacuous || pass.keep_constants) return absl::OkStatus();
    }
    return absl::FailedPreconditionError(absl::StrCat("the case is vacuous: ", *vacuous));
  }

  absl::StatusOr<reference::Expected> ComputeExpected(const Fill& fill) {
    if (!sampled_) return reference::Compute(problem_, inputs_, kOutput);
    const Tile tile = Tile::Of(plan_.variant());
    const int64_t edges[] = {tile.m, tile.n, tile.group_m, tile.group_n};
    indices_ = SampleIndices(got_.shape(), formula_.inner_axes, formula_.terms, fill.period, edges,
                             random_);
    return reference::ComputeAt(problem_, inputs_, indices_, kOutput);
  }

  // Uploads the inputs, and binds unless the last binding still serves.
  absl::Status Load(const Pass& pass) {
    Tensors tensors;
    for (auto& [slot, guarded] : slots_) {
      tensors.emplace(slot, (slot == pass.in_place ? output() : guarded).tensor());
      if (slot == kOutput || (pass.keep_constants && problem_.tensor(slot).constant)) continue;
      TESSERA_RETURN_IF_ERROR(guarded.Write(inputs_.at(slot)));
    }
    const bool new_constants = HasConstants() && !pass.keep_constants;
    if (binding_ && !new_constants && pass.in_place.empty()) return absl::OkStatus();
    BindOptions options;
    if (workspace_) options.workspace = workspace_->tensor();
    TESSERA_ASSIGN_OR_RETURN(binding_, plan_.Bind(tensors, options));
    return absl::OkStatus();
  }

  // Leaves the output in got_, and checks that nothing else was written.
  absl::Status Run(const Pass& pass) {
    TESSERA_RETURN_IF_ERROR(pass.in_place.empty() ? output().PoisonElements()
                                                  : output().Write(inputs_.at(pass.in_place)));
    if (workspace_) TESSERA_RETURN_IF_ERROR(workspace_->PoisonElements());
    Event done;
    TESSERA_RETURN_IF_ERROR(binding_->Run({}, &done));
    TESSERA_RETURN_IF_ERROR(done.Wait());
    for (auto& [slot, guarded] : slots_) {
      TESSERA_RETURN_IF_ERROR(WithContext(
          slot, slot == kOutput ? guarded.Read(got_) : guarded.CheckHolds(inputs_.at(slot))));
    }
    return workspace_ ? WithContext("workspace", workspace_->CheckSurroundings())
                      : absl::OkStatus();
  }

  absl::Status Judge(const Fill& fill) {
    const std::optional<TransformError>& transform = plan_.numerics().transform;
    if (transform) AddTransformError(*transform, inputs_, expected_);
    const SumBound bound = fill.exact_sums && !transform
                               ? SumBound()
                               : SumBound::Of(expected_.terms, got_.dtype(), plan_.numerics());
    Comparison comparison = formula_.kind == Formula::Kind::kFunction
                                ? Compare(got_, expected_, indices_, problem_, formula_)
                                : Compare(got_, expected_, indices_, bound);
    result_.element_share = std::max(result_.element_share, comparison.element_share);
    result_.rms_share = std::max(result_.rms_share, comparison.rms_share);
    result_.heat_map = std::move(comparison.heat_map);
    return comparison.ok() ? absl::OkStatus() : absl::DataLossError(comparison.mismatch);
  }

  // Any integer could be a result, so poison shows only by changing from one run to the next.
  absl::Status CheckAllWritten() {
    TESSERA_RETURN_IF_ERROR(output().PoisonElements());
    TESSERA_RETURN_IF_ERROR(binding_->Run());
    return WithContext("an element is unwritten, or differs between two runs",
                       output().CheckHolds(got_));
  }

  GuardedTensor& output() { return slots_.at(kOutput); }

  const Plan& plan_;
  const Problem& problem_;
  const Formula& formula_;
  Result& result_;
  Random random_;
  HostTensor got_;
  bool sampled_;

  std::map<std::string, GuardedTensor> slots_;
  std::optional<GuardedTensor> workspace_;
  std::optional<Binding> binding_;
  HostTensors inputs_;
  std::vector<int64_t> indices_;  // Of expected_'s elements, if sampled.
  reference::Expected expected_;
};

absl::Status PlanAndRun(const Context& context, const Case& c, const Implementation& implementation,
                        uint64_t seed, Result& result) {
  TESSERA_ASSIGN_OR_RETURN(Formula formula, FormulaOf(c.problem));
  cl_device_fp_config config = 0;
  TESSERA_RETURN_IF_ERROR(ClStatus(clGetDeviceInfo(context.device(), CL_DEVICE_SINGLE_FP_CONFIG,
                                                   sizeof(config), &config, nullptr),
                                   "clGetDeviceInfo"));
  formula.subnormals = (config & CL_FP_DENORM) != 0;
  TESSERA_ASSIGN_OR_RETURN(
      const Plan plan, Plan::Create(context, c.problem, implementation, {.variant = c.variant}));
  // Planning passes over a heuristic's choice if the driver refuses its kernel.
  result.line = FormatCase({c.problem, plan.variant()});
  result.family = plan.variant().family;
  const Precision used = plan.numerics().precision;
  if (used != Precision::kFull && used != formula.precision) {
    return absl::InternalError("the plan uses a lower precision than the case allows");
  }
  return Trial(plan, formula, seed, result).RunAllPasses();
}

Result Describe(const Case& c) {
  const Signature& signature = c.problem.op().signature();
  return {.line = FormatCase(c),
          .op = signature.name,
          .dtype = std::string(NameOf(c.problem.tensor(signature.slots.front().name).dtype)),
          .family = c.variant ? c.variant->family : ""};
}

}  // namespace

Result Check(const Context& context, const Case& c, uint64_t seed) {
  const absl::StatusOr<Implementation> implementation = FindImplementation(c.problem.op());
  if (implementation.ok()) return Check(context, c, *implementation, seed);
  Result result = Describe(c);
  result.message = std::string(implementation.status().message());
  return result;
}

Result Check(const Context& context, const Case& c, const Implementation& implementation,
             uint64_t seed) {
  const auto start = std::chrono::steady_clock::now();
  const DeviceInfo device = PlanningInfo(context);
  const Case chosen = {c.problem,
                       c.variant ? *c.variant : implementation.choose(c.problem, device).variant};
  Result result = Describe(chosen);
  std::optional<std::string> missing = MissingForTensors(c.problem, device);
  const absl::Status status =
      missing ? absl::OkStatus() : PlanAndRun(context, c, implementation, seed, result);
  // Only a forced variant can be excused: a heuristic must choose what the device can run.
  if (absl::IsUnimplemented(status) && c.variant) {
    missing = MissingForVariant(c.problem, *c.variant, implementation, device);
  }
  if (missing) {
    result.outcome = Outcome::kSkipped;
    result.message = absl::StrCat("the device lacks ", *missing);
  } else if (status.ok()) {
    result.outcome = Outcome::kPassed;
  } else {
    result.message =
        absl::StrCat(FormatVariant(*chosen.variant), ": ", status.message(),
                     absl::IsUnimplemented(status) ? " (no missing capability explains this)" : "");
  }
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace tessera::conformance
