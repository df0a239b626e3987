#include "graph/import/f64_arithmetic.h"

#include <memory>
#include <optional>
#include <utility>

#include "core/status.h"
#include "graph/ir/eval/evaluate.h"
#include "graph/ir/eval/host_evaluator.h"

namespace tessera::graph {
namespace {

constexpr int64_t kMostF64Elements = int64_t{1} << 24;

absl::Status LackedInF64(const Operator& op) {
  return Unimplemented(op.name(), " is not supported in arithmetic on f64 constants, of up to ",
                       kMostF64Elements, " elements; convert the model to f32");
}

TensorInfos AsF32(TensorInfos tensors) {
  for (auto& [slot, info] : tensors) {
    if (info.dtype == DataType::kF64) info.dtype = DataType::kF32;
  }
  return tensors;
}

absl::StatusOr<HostTensors> KnownData(const Graph& graph, const ValueIds& values) {
  const Evaluator evaluator = HostEvaluator(
      kMostF64Elements,
      [](const Problem& problem, const HostTensors&) { return LackedInF64(problem.op()); });
  const absl::StatusOr<SharedTensors> known = EvaluateValues(graph, values, {}, evaluator);
  if (absl::IsFailedPrecondition(known.status())) {
    return Unimplemented("arithmetic on f64 data is not supported, only moving and casting it; ",
                         "convert the model to f32");
  }
  TESSERA_RETURN_IF_ERROR(known.status());
  HostTensors data;
  for (const auto& [slot, tensor] : *known) {
    TESSERA_ASSIGN_OR_RETURN(const SharedTensor loaded, HostTensor::Load(tensor));
    data[slot] = *loaded;
  }
  return data;
}

}  // namespace

absl::StatusOr<ValueIds> FoldInF64(Graph& graph, const std::string& name, const Operator& op,
                                   const ValueIds& inputs, const TensorInfos& outputs) {
  TensorInfos tensors = AsF32(graph.InfosOf(inputs));
  TensorInfos described = AsF32(outputs);
  described.insert(tensors.begin(), tensors.end());
  TESSERA_ASSIGN_OR_RETURN(TensorInfos inferred, InferOutputs(op, described));
  tensors.merge(inferred);
  TESSERA_ASSIGN_OR_RETURN(const Problem problem, Problem::Create(op, tensors));
  TESSERA_ASSIGN_OR_RETURN(const HostTensors data, KnownData(graph, inputs));
  std::optional<HostTensors> results = EvaluateInF64(kMostF64Elements, problem, data);
  if (!results) return LackedInF64(op);
  ValueIds constants;
  for (auto& [slot, result] : *results)
    constants[slot] =
        graph.AddConstant(name, std::make_shared<const HostTensor>(std::move(result)));
  return constants;
}

}  // namespace tessera::graph
