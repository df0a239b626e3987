// Operators: their list, problems and references.

#include <list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cl/ops/registry.h"
#include "core/ops/case_line.h"
#include "core/text.h"
#include "reference/reference.h"
#include "tessera/c_api/boundary.h"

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

}  // extern "C"
#pragma GCC visibility pop
}  // namespace tessera::c_api
