// A Plan is a problem with its kernel variant chosen and its kernels compiled. Work is split by how
// often it is needed: plan once for a set of shapes, bind once for a set of tensors, and run often.
//
//   const Tensors tensors = {{"a", a}, {"b", b}, {"dst", dst}};
//   TESSERA_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(context, Gemm(), InfosOf(tensors)));
//   TESSERA_ASSIGN_OR_RETURN(const Binding binding, plan.Bind(tensors));
//   TESSERA_RETURN_IF_ERROR(binding.Run());  // This only enqueues.
//   TESSERA_RETURN_IF_ERROR(context.Finish());
//
// Making a plan touches no data. It is immutable and cheap to copy, and any number of threads may
// bind it at once.
//
// The templates find an operator's kernels through ImplementationOf(op), so include the header of
// its family in tessera/ops. A program links only the families that it names.

#ifndef TESSERA_CL_PLAN_PLAN_H_
#define TESSERA_CL_PLAN_PLAN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "cl/abi/recipe.h"
#include "cl/plan/binding.h"
#include "cl/plan/packings.h"
#include "cl/plan/tuning_table.h"
#include "cl/runtime/context.h"
#include "cl/runtime/event.h"
#include "cl/runtime/tensor.h"
#include "core/ops/problem.h"
#include "core/ops/variant.h"
#include "core/status.h"
#include "core/tensor_info.h"

namespace tessera {

// The device as planning sees it: context.info(), with the features that only a self-test can
// prove, and work-groups no larger than their first dimension can be. Give this to an
// Implementation's functions. Each test runs once in a context's life.
DeviceInfo PlanningInfo(const Context& context);

// Internal: OK if PlanningInfo lets kernels use the inline PTX of Ampere and later; otherwise why
// not.
absl::Status CheckAmpereInstructions(const Context& context);
// Internal: OK if PlanningInfo has hopper_instructions; otherwise why not.
absl::Status CheckHopperInstructions(const Context& context);

struct PlanOptions {
  // Forces this variant. Planning fails if it cannot be used.
  std::optional<Variant> variant;
  // Asked before the heuristic. Read only while the plan is being made.
  const TuningTable* tuning = nullptr;
  // Set this for an operator in a chain of small ones, where launch overhead sets the time. The
  // heuristic then adds a kernel only if that saves more than it takes to enqueue.
  bool weigh_launches = false;
  // Internal: for checking a driver. No other variant stands in for a heuristic's choice that
  // cannot be written or built.
  bool strict = false;
  // Internal: Bind also takes buffers that lie any multiple of 128 bytes further into their memory.
  bool relocatable = false;
  // Internal: without an entry of its own in `tuning`, the problem tries one for nearby sizes.
  bool nearby_tuning = false;
  // Internal: if set, kernels that would have to be compiled are added here instead, and planning
  // then fails. The caller can build many plans' kernels together, and plan again.
  std::vector<KernelSource>* unbuilt = nullptr;
};

// What planning decides.
struct Selection {
  Variant variant;
  // One sentence on why this variant: the heuristic's own, or that it was tuned or forced.
  std::string reason;
  // What planning passed over, such as a stale tuning entry.
  std::vector<std::string> warnings;
  Recipe recipe;
};

// Planning without a context: compiles nothing. A Plan selects the same, unless the driver then
// refuses a kernel.
absl::StatusOr<Selection> SelectVariant(const DeviceInfo& device, const Problem& problem,
                                        const Implementation& implementation,
                                        const PlanOptions& options = {});

class Plan {
 public:
  static absl::StatusOr<Plan> Create(const Context& context, const Problem& problem,
                                     const Implementation& implementation,
                                     const PlanOptions& options = {});
  // Outputs that `tensors` leaves out are dense; problem() describes them.
  template <typename Op>
    requires requires(const Op& op) { ImplementationOf(op); }
  static absl::StatusOr<Plan> Create(const Context& context, const Op& op,
                                     const TensorInfos& tensors, const PlanOptions& options = {}) {
    TESSERA_ASSIGN_OR_RETURN(const Problem problem, Problem::Create(op, tensors));
    return Create(context, problem, ImplementationOf(op), options);
  }

  const Context& context() const;
  const Problem& problem() const;
  const Variant& variant() const;
  const std::string& reason() const;
  const std::vector<std::string>& warnings() const;
  int64_t workspace_bytes() const;
  const Numerics& numerics() const;
  const Recipe& recipe() const;

  // `tensors` fills exactly the problem's slots, as planned. No output may share an element with
  // another tensor, except with an input that the operator allows in place. Enqueues the packing of
  // constants. The caller's tensors are never written.
  absl::StatusOr<Binding> Bind(const Tensors& tensors, const BindOptions& options = {}) const;

  // Internal from here on: for a model, whose bindings share their packed constants.
  const Packings& packings() const;
  // Computes the packings' results from their slots, on the queue of `context`, and waits.
  absl::StatusOr<Tensors> Pack(const Context& context, const Tensors& slots) const;

 private:
  struct State;

  explicit Plan(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

TensorInfos InfosOf(const Tensors& tensors);

// Binds, runs and waits. Even after a failure, no kernel is left running.
absl::Status RunOnce(const Plan& plan, const Tensors& tensors);

// Plans, binds, runs and waits for the result. `tensors` includes the outputs.
template <typename Op>
absl::Status RunOnce(const Context& context, const Op& op, const Tensors& tensors,
                     const PlanOptions& options = {}) {
  TESSERA_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(context, op, InfosOf(tensors), options));
  return RunOnce(plan, tensors);
}

}  // namespace tessera

#endif  // TESSERA_CL_PLAN_PLAN_H_
