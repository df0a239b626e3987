#include "reference/reference.h"

#include <array>
#include <numeric>
#include <optional>
#include <utility>

#include "core/status.h"
#include "core/text.h"
#include "reference/convolution.h"
#include "reference/elementwise.h"
#include "reference/fft.h"
#include "reference/matrix.h"
#include "reference/output_stage.h"
#include "reference/pack.h"
#include "reference/request.h"
#include "reference/winograd.h"

namespace tessera::reference {
namespace {

template <typename Op>
std::optional<Expected> EvaluateIf(const Request& request) {
  const Op* op = request.problem.op().As<Op>();
  if (op == nullptr) return std::nullopt;
  return Evaluate(*op, request);
}

constexpr std::array kReferences = {
    &EvaluateIf<Gemm>,
    &EvaluateIf<QuantizedGemm>,
    &EvaluateIf<MatMul>,
    &EvaluateIf<FullyConnected>,
    &EvaluateIf<OutputStage>,
    &EvaluateIf<PackLhs>,
    &EvaluateIf<PackRhs>,
    &EvaluateIf<Conv2d>,
    &EvaluateIf<DepthwiseConv2d>,
    &EvaluateIf<TransposedConv2d>,
    &EvaluateIf<Conv3d>,
    &EvaluateIf<WinogradInput>,
    &EvaluateIf<WinogradFilter>,
    &EvaluateIf<WinogradOutput>,
    &EvaluateIf<Fft1d>,
    &EvaluateIf<Fft2d>,
    &EvaluateIf<Unary>,
    &EvaluateIf<Binary>,
    &EvaluateIf<Relation>,
    &EvaluateIf<Where>,
    &EvaluateIf<ComplexMultiply>,
    &EvaluateIf<TypeCast>,
    &EvaluateIf<Quantize>,
    &EvaluateIf<Dequantize>,
};

absl::StatusOr<const TensorInfo*> FindOutput(const Problem& problem, absl::string_view name) {
  for (const Slot& slot : problem.op().signature().slots) {
    if (slot.name == name && slot.role == Slot::Role::kOutput) return problem.Find(name);
  }
  return InvalidArgument(problem.op().name(), ": there is no output ", Quote(name));
}

absl::Status CheckInputs(const Problem& problem, const HostTensors& inputs) {
  for (const Slot& slot : problem.op().signature().slots) {
    const TensorInfo* info = problem.Find(slot.name);
    if (info == nullptr || slot.role == Slot::Role::kOutput) continue;
    const auto found = inputs.find(slot.name);
    if (found == inputs.end()) return InvalidArgument("the data of ", slot.name, " is missing");
    const HostTensor& data = found->second;
    if (data.dtype() != info->dtype || data.shape() != info->shape) {
      return InvalidArgument("the data of ", slot.name, " is ", NameOf(data.dtype()), " ",
                             FormatDims(data.shape()), ", but the problem has ",
                             NameOf(info->dtype), " ", FormatDims(info->shape));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Expected> Compute(const Problem& problem, const HostTensors& inputs,
                                 absl::string_view slot) {
  TESSERA_ASSIGN_OR_RETURN(const TensorInfo* output, FindOutput(problem, slot));
  std::vector<int64_t> indices(output->elements());
  std::iota(indices.begin(), indices.end(), int64_t{0});
  return ComputeAt(problem, inputs, indices, slot);
}

absl::StatusOr<Expected> ComputeAt(const Problem& problem, const HostTensors& inputs,
                                   std::span<const int64_t> indices, absl::string_view slot) {
  const std::string& name = problem.op().name();
  TESSERA_ASSIGN_OR_RETURN(const TensorInfo* output, FindOutput(problem, slot));
  TESSERA_RETURN_IF_ERROR(WithContext(name, CheckInputs(problem, inputs)));
  const int64_t elements = output->elements();
  for (const int64_t index : indices) {
    if (index < 0 || index >= elements) {
      return InvalidArgument(name, ": index ", index, " is outside the ", elements, " elements of ",
                             slot);
    }
  }
  for (const auto evaluate : kReferences) {
    std::optional<Expected> expected = evaluate({problem, inputs, *output, indices});
    if (expected) return *std::move(expected);
  }
  return Unimplemented(name, ": this operator has no reference");
}

absl::StatusOr<HostTensors> Run(const Problem& problem, const HostTensors& inputs) {
  HostTensors outputs;
  for (const Slot& slot : problem.op().signature().slots) {
    if (slot.role != Slot::Role::kOutput) continue;
    TESSERA_ASSIGN_OR_RETURN(const Expected expected, Compute(problem, inputs, slot.name));
    const TensorInfo& info = problem.tensor(slot.name);
    HostTensor& output = outputs[slot.name] = HostTensor(info.dtype, info.shape);
    int64_t index = 0;
    for (const Element& element : expected.elements) output.Set(index++, element.value);
  }
  return outputs;
}

}  // namespace tessera::reference
