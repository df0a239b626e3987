// Tuning, plans and bindings.

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cl/ops/registry.h"
#include "cl/plan/eager_plan.h"
#include "cl/plan/host_operands.h"
#include "cl/plan/plan.h"
#include "cl/runtime/internals.h"
#include "tessera/c_api/boundary.h"
#include "tessera/c_api/queues.h"

// NOLINTBEGIN(readability-identifier-naming)
struct tessera_plan {
  tessera::EagerPlan eager;
  std::string variant;
};

struct tessera_binding {
  tessera::Binding binding;
};
// NOLINTEND(readability-identifier-naming)

namespace tessera::c_api {
namespace {

// An estimate: what grows with the problem is counted, and each small part adds a fixed amount.
size_t HostBytesOf(const Plan& plan) {
  constexpr size_t kPartBytes = 512;
  size_t bytes = 8 * kPartBytes;
  for (const auto& [slot, info] : plan.problem().tensors())
    bytes += kPartBytes + info.quantization.scales.size() * sizeof(float);
  for (const std::string& warning : plan.warnings()) bytes += sizeof(warning) + warning.capacity();
  // A plan that has run keeps its tables on the device too.
  for (const Temporary& temporary : plan.recipe().temporaries) {
    bytes += kPartBytes + (temporary.contents ? temporary.contents->bytes().size() : 0);
    if (temporary.persistent && plan.packings().replaced.empty())
      bytes += temporary.info.span_bytes();
  }
  for (const Launch& launch : plan.recipe().launches) {
    bytes += kPartBytes * (2 + launch.tensors.size()) + launch.kernel.text.capacity() +
             launch.kernel.arguments.capacity() * sizeof(KernelArgument);
  }
  return bytes;
}

absl::Status CheckCount(const EagerPlan& plan, size_t count, absl::string_view things) {
  if (count == plan.slots().size()) return absl::OkStatus();
  return InvalidArgument(plan.plan().problem().op().name(), ": ", count, " ", things,
                         " were given, but the problem has ", plan.slots().size(), " slots");
}

absl::Status RunPlan(const EagerPlan& plan, std::span<tessera_operand> given) {
  std::vector<Operand> operands(given.size());
  std::vector<std::unique_ptr<tessera_tensor>> made(given.size());
  OtherQueues queues(plan.plan().context());
  for (size_t i = 0; i < given.size(); ++i) {
    const EagerPlan::Slot& slot = plan.slots()[i];
    const auto& [tensor, data, bytes, strided] = given[i];
    if (tensor != nullptr) {
      if (data != nullptr) return InvalidArgument(slot.name, " has both a tensor and data");
      operands[i].tensor = &tensor->tensor;
      queues.Add(tensor->tensor);
    } else if (data != nullptr || (!slot.is_output && slot.planned->elements() == 0)) {
      operands[i] = {.host = {static_cast<std::byte*>(data), bytes}, .strided = strided != 0};
    } else if (slot.is_output && bytes == 0) {
      TESSERA_ASSIGN_OR_RETURN(tessera_tensor::Lease lease, plan.pool().Lend(*slot.planned));
      made[i] = std::make_unique<tessera_tensor>(std::move(lease));
      operands[i].tensor = &made[i]->tensor;
    } else {
      return InvalidArgument("the tensor and the data for ", slot.name, " are both null");
    }
  }
  TESSERA_RETURN_IF_ERROR(queues.BeforeRun());
  absl::Status status = RunOnOperands(plan, operands);
  status.Update(queues.AfterRun());
  for (size_t i = 0; status.ok() && i < given.size(); ++i) {
    if (made[i] != nullptr) given[i].tensor = made[i].release();
  }
  return status;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

tessera_error* tessera_tuning_load(const char* path, tessera_tuning** tuning) {
  return Make(tuning, [&]() -> absl::StatusOr<tessera_tuning*> {
    TESSERA_RETURN_IF_NULL(path);
    TESSERA_ASSIGN_OR_RETURN(TuningTable table, TuningTable::Load(path));
    return new tessera_tuning{std::make_shared<const TuningTable>(std::move(table))};
  });
}

void tessera_tuning_release(tessera_tuning* tuning) { delete tuning; }

tessera_error* tessera_plan_create(const tessera_context* context, const tessera_problem* problem,
                                   const tessera_tuning* tuning, tessera_plan** plan) {
  return Make(plan, [&]() -> absl::StatusOr<tessera_plan*> {
    TESSERA_RETURN_IF_NULL(context);
    TESSERA_RETURN_IF_NULL(problem);
    const Case& parsed = problem->parsed;
    TESSERA_ASSIGN_OR_RETURN(const Implementation implementation,
                             FindImplementation(parsed.problem.op()));
    const PlanOptions options = {.variant = parsed.variant,
                                 .tuning = tuning == nullptr ? nullptr : tuning->table.get(),
                                 .relocatable = true};
    TESSERA_ASSIGN_OR_RETURN(
        const Plan made, Plan::Create(context->context, parsed.problem, implementation, options));
    return new tessera_plan{EagerPlan(made, context->pool), FormatVariant(made.variant())};
  });
}

const char* tessera_plan_variant(const tessera_plan* plan) {
  return plan == nullptr ? nullptr : plan->variant.c_str();
}

const char* tessera_plan_warning(const tessera_plan* plan, size_t index) {
  const std::string* warning =
      plan == nullptr ? nullptr : ItemOrNull(plan->eager.plan().warnings(), index);
  return warning == nullptr ? nullptr : warning->c_str();
}

size_t tessera_plan_host_bytes(const tessera_plan* plan) {
  return plan == nullptr ? 0 : HostBytesOf(plan->eager.plan());
}

tessera_error* tessera_plan_run(const tessera_plan* plan, tessera_operand* operands, size_t count) {
  return Call([&]() -> absl::Status {
    TESSERA_RETURN_IF_NULL(plan);
    TESSERA_RETURN_IF_NULL(operands);
    TESSERA_RETURN_IF_ERROR(CheckCount(plan->eager, count, "operands"));
    return RunPlan(plan->eager, {operands, count});
  });
}

void tessera_plan_release(tessera_plan* plan) { delete plan; }

tessera_error* tessera_binding_create(const tessera_plan* plan, tessera_tensor* const* tensors,
                                      size_t count, tessera_binding** binding) {
  return Make(binding, [&]() -> absl::StatusOr<tessera_binding*> {
    TESSERA_RETURN_IF_NULL(plan);
    TESSERA_RETURN_IF_NULL(tensors);
    TESSERA_RETURN_IF_ERROR(CheckCount(plan->eager, count, "tensors"));
    std::vector<const Tensor*> given;
    for (size_t i = 0; i < count; ++i) {
      if (tensors[i] == nullptr)
        return InvalidArgument("the tensor for ", plan->eager.slots()[i].name, " is null");
      given.push_back(&tensors[i]->Shared());
    }
    TESSERA_ASSIGN_OR_RETURN(Binding made, plan->eager.Bind(given));
    return new tessera_binding{std::move(made)};
  });
}

tessera_error* tessera_binding_run(tessera_binding* binding) {
  return Call([&] {
    TESSERA_RETURN_IF_NULL(binding);
    return binding->binding.Run();
  });
}

void tessera_binding_release(tessera_binding* binding) {
  if (binding == nullptr) return;
  tessera_error_release(Call([&] { return RuntimeInternals::Drain(binding->binding.context()); }));
  delete binding;
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace tessera::c_api
