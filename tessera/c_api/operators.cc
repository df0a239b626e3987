// Operators: their list, problems and references, then tuning, plans and bindings.

#include <list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cl/ops/registry.h"
#include "cl/plan/plan.h"
#include "cl/runtime/internals.h"
#include "core/ops/case_line.h"
#include "core/text.h"
#include "reference/reference.h"
#include "tessera/c_api/boundary.h"

// NOLINTBEGIN(readability-identifier-naming)
struct tessera_plan {
  tessera::Plan plan;
  std::string variant;
};

struct tessera_binding {
  tessera::Binding binding;
};
// NOLINTEND(readability-identifier-naming)

namespace tessera::c_api {
namespace {

class OperatorList {
 public:
  OperatorList() {
    for (const Operator& op : RegisteredOperators()) Add(op);
  }

  const std::vector<tessera_operator>& views() const { return views_; }

 private:
  using Names = std::vector<const char*>;

  void Add(const Operator& op) {
    const Signature& signature = op.signature();
    Names dtypes, inputs, operands, outputs;
    for (const DataType dtype : signature.dtypes)
      dtypes.push_back(Keep(std::string(NameOf(dtype))));
    for (const Slot& slot : signature.slots) {
      const bool output = slot.role == Slot::Role::kOutput;
      (output ? outputs : inputs).push_back(slot.name.c_str());
      if (!output && !slot.implied_dtype) operands.push_back(slot.name.c_str());
    }
    views_.push_back({.name = signature.name.c_str(),
                      .family = Keep(FamilyOf(op)),
                      .summary = signature.summary.c_str(),
                      .dtypes = Keep(dtypes),
                      .inputs = Keep(inputs),
                      .operands = Keep(operands),
                      .outputs = Keep(outputs)});
  }

  const char* Keep(std::string text) { return texts_.emplace_back(std::move(text)).c_str(); }
  const char* const* Keep(Names names) {
    names.push_back(nullptr);
    return lists_.emplace_back(std::move(names)).data();
  }

  std::list<std::string> texts_;
  std::list<Names> lists_;
  std::vector<tessera_operator> views_;
};

std::vector<std::string> SlotNames(const Problem& problem) {
  std::vector<std::string> names = problem.inputs();
  for (const std::string& name : problem.outputs()) names.push_back(name);
  return names;
}

// With the scales and the zero point that were planned. Binding refuses any other difference.
absl::StatusOr<Tensor> Quantized(const Tensor& tensor, const TensorInfo& planned) {
  TensorInfo info = tensor.info();
  if (info.dtype != planned.dtype) return tensor;
  info.quantization = planned.quantization;
  return tensor.View(std::move(info));
}

// An estimate: what grows with the problem is counted, and each small part adds a fixed amount.
size_t HostBytesOf(const Plan& plan) {
  constexpr size_t kPartBytes = 512;
  size_t bytes = 8 * kPartBytes;
  for (const auto& [slot, info] : plan.problem().tensors())
    bytes += kPartBytes + info.quantization.scales.size() * sizeof(float);
  for (const std::string& warning : plan.warnings()) bytes += sizeof(warning) + warning.capacity();
  for (const Temporary& temporary : plan.recipe().temporaries)
    bytes += kPartBytes + (temporary.contents ? temporary.contents->bytes().size() : 0);
  for (const Launch& launch : plan.recipe().launches) {
    bytes += kPartBytes * (2 + launch.tensors.size()) + launch.kernel.text.capacity() +
             launch.kernel.arguments.capacity() * sizeof(KernelArgument);
  }
  return bytes;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const tessera_operator* tessera_operator_get(size_t index) {
  const tessera_operator* found = nullptr;
  tessera_error_release(Call([&] {
    static const OperatorList* const kList = new OperatorList;
    found = ItemOrNull(kList->views(), index);
    return absl::OkStatus();
  }));
  return found;
}

tessera_error* tessera_problem_parse(const char* case_line, tessera_problem** problem) {
  return Make(problem, [&]() -> absl::StatusOr<tessera_problem*> {
    TESSERA_RETURN_IF_NULL(case_line);
    TESSERA_ASSIGN_OR_RETURN(Case parsed, ParseCase(case_line, KnownOperators()));
    auto handle = std::make_unique<tessera_problem>(tessera_problem{std::move(parsed)});
    const Problem& described = handle->parsed.problem;
    handle->names = SlotNames(described);
    const size_t inputs = described.inputs().size();
    for (const std::string& name : handle->names) {
      handle->slots.push_back({.name = name.c_str(),
                               .is_output = handle->slots.size() >= inputs,
                               .info = ToC(described.tensor(name))});
    }
    return handle.release();
  });
}

const tessera_slot* tessera_problem_slot(const tessera_problem* problem, size_t index) {
  return problem == nullptr ? nullptr : ItemOrNull(problem->slots, index);
}

tessera_error* tessera_problem_reference(const tessera_problem* problem,
                                         const tessera_host_tensor* inputs, size_t count,
                                         tessera_outputs** outputs) {
  return Make(outputs, [&]() -> absl::StatusOr<tessera_outputs*> {
    TESSERA_RETURN_IF_NULL(problem);
    const Problem& described = problem->parsed.problem;
    TESSERA_ASSIGN_OR_RETURN(const HostTensors given, FromC(inputs, count));
    for (const auto& [name, tensor] : given) {
      TESSERA_RETURN_IF_ERROR(
          WithContext(described.op().name(), FindName("input", name, described.inputs()).status()));
    }
    TESSERA_ASSIGN_OR_RETURN(HostTensors results, reference::Run(described, given));
    return NewOutputs(std::move(results), described.outputs());
  });
}

void tessera_problem_release(tessera_problem* problem) { delete problem; }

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
                                 .tuning = tuning == nullptr ? nullptr : tuning->table.get()};
    TESSERA_ASSIGN_OR_RETURN(
        const Plan made, Plan::Create(context->context, parsed.problem, implementation, options));
    return new tessera_plan{made, FormatVariant(made.variant())};
  });
}

const char* tessera_plan_variant(const tessera_plan* plan) {
  return plan == nullptr ? nullptr : plan->variant.c_str();
}

const char* tessera_plan_warning(const tessera_plan* plan, size_t index) {
  const std::string* warning = plan == nullptr ? nullptr : ItemOrNull(plan->plan.warnings(), index);
  return warning == nullptr ? nullptr : warning->c_str();
}

size_t tessera_plan_host_bytes(const tessera_plan* plan) {
  return plan == nullptr ? 0 : HostBytesOf(plan->plan);
}

void tessera_plan_release(tessera_plan* plan) { delete plan; }

tessera_error* tessera_binding_create(const tessera_plan* plan, tessera_tensor* const* tensors,
                                      size_t count, tessera_binding** binding) {
  return Make(binding, [&]() -> absl::StatusOr<tessera_binding*> {
    TESSERA_RETURN_IF_NULL(plan);
    TESSERA_RETURN_IF_NULL(tensors);
    const Problem& problem = plan->plan.problem();
    const std::vector<std::string> names = SlotNames(problem);
    if (count != names.size()) {
      return InvalidArgument(problem.op().name(), ": ", count,
                             " tensors were given, but the problem has ", names.size(), " slots");
    }
    Tensors named;
    for (size_t i = 0; i < count; ++i) {
      if (tensors[i] == nullptr) return InvalidArgument("the tensor for ", names[i], " is null");
      TESSERA_ASSIGN_OR_RETURN(Tensor tensor,
                               Quantized(tensors[i]->tensor, problem.tensor(names[i])));
      named.emplace(names[i], std::move(tensor));
    }
    TESSERA_ASSIGN_OR_RETURN(Binding made, plan->plan.Bind(named));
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
