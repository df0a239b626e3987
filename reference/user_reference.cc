#include "reference/user_reference.h"

#include <cmath>
#include <exception>
#include <iterator>
#include <new>
#include <utility>

#include "core/status.h"
#include "reference/approximate.h"
#include "reference/coordinates.h"
#include "reference/request.h"
#include "reference/tensor_values.h"

namespace tessera::reference {
namespace {

std::map<const Signature*, Function>& UsersReferences() {
  static std::map<const Signature*, Function> references;
  return references;
}

// Such integers count things, and are not rounded to f32 on their way.
bool HoldsWholeNumbers(const TensorInfo& info) {
  return info.dtype == DataType::kBool ||
         (!IsFloat(info.dtype) && SizeOf(info.dtype) > 2 && info.quantization == Quantization());
}

Values ValuesOfInputs(const Request& request) {
  Values inputs;
  for (const std::string& slot : request.problem.inputs()) {
    const TensorInfo& info = request.problem.tensor(slot);
    const Indices all = Consecutive(0, info.elements());
    const Approximate reals =
        HoldsWholeNumbers(info) ? Exact(StoredAt(request, slot, all)) : RealsAt(request, slot, all);
    std::vector<Tracked>& values = inputs[slot];
    values.reserve(reals.size());
    for (int64_t i = 0; i < reals.size(); ++i) values.push_back(reals[i]);
  }
  return inputs;
}

absl::StatusOr<std::vector<Tracked>> CallReference(const Function& function,
                                                   const Request& request) try {
  const Problem& problem = request.problem;
  for (const auto& [slot, info] : problem.tensors()) {
    if (info.quantization.scales.size() > 1)
      return Unimplemented(slot, " has a scale for each channel, but only one is supported");
  }
  Values outputs;
  for (const std::string& slot : problem.outputs())
    outputs[slot].resize(problem.tensor(slot).elements());
  TESSERA_RETURN_IF_ERROR(function(problem, ValuesOfInputs(request), outputs));
  std::vector<Tracked>& output = outputs[std::string(request.slot)];
  if (std::ssize(output) == request.output.elements()) return std::move(output);
  return InvalidArgument("it gave ", output.size(), " elements of ", request.slot, ", which has ",
                         request.output.elements());
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception& error) {
  return InvalidArgument("it threw ", error.what());
}

}  // namespace

void SetReference(const Operator& op, Function function) {
  UsersReferences()[&op.signature()] = std::move(function);
}

absl::StatusOr<Expected> EvaluateUsersOperator(const Request& request) {
  const Operator& op = request.problem.op();
  const auto found = UsersReferences().find(&op.signature());
  if (found == UsersReferences().end())
    return Unimplemented(op.name(), ": this operator has no reference; register it with one");
  const absl::StatusOr<std::vector<Tracked>> all = CallReference(found->second, request);
  TESSERA_RETURN_IF_ERROR(WithContext(op.name() + "'s reference", all.status()));
  Approximate wanted = Zeros(std::ssize(request.indices));
  for (int64_t i = 0; i < wanted.size(); ++i) {
    const Tracked& element = (*all)[request.indices[i]];
    wanted.value[i] = element.value;
    // A negative bound would pass anything.
    wanted.error[i] = std::abs(element.error);
  }
  return HoldsWholeNumbers(request.output) ? ExactResult(wanted.value)
                                           : TrackedResult(request, wanted);
}

}  // namespace tessera::reference
