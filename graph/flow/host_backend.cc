#include "graph/flow/host_backend.h"

#include "core/status.h"

namespace tessera::graph {

absl::StatusOr<RunValues> HostBackend::Run(const Segment& segment, const RunValues& inputs) {
  TensorInfos infos;
  HostTensors static_data;
  HostTensors data;
  for (const auto& [name, value] : inputs) {
    TESSERA_ASSIGN_OR_RETURN(const SharedTensor tensor, Read(value));
    infos[name] = tensor->info();
    (segment.static_inputs.contains(name) ? static_data : data)[name] = *tensor;
  }
  TESSERA_ASSIGN_OR_RETURN(const Graph graph, segment.import(infos, static_data, evaluator_));
  std::erase_if(data, [&](const auto& input) { return !graph.inputs().contains(input.first); });
  // What is left is the graph's own, such as the count of runs that seeds random numbers.
  for (const auto& [name, info] : graph.InfosOf(graph.inputs()))
    data.try_emplace(name, info.dtype, info.shape);
  if (visit_) TESSERA_RETURN_IF_ERROR(visit_(graph, data));
  TESSERA_ASSIGN_OR_RETURN(const SharedTensors results,
                           EvaluateValues(graph, graph.outputs(), data, evaluator_));
  RunValues outputs;
  for (const auto& [name, tensor] : results) outputs[name].host = tensor;
  return outputs;
}

absl::StatusOr<SharedTensor> HostBackend::Read(const RunValue& value) {
  if (value.host == nullptr) return InvalidArgument("the value is not on the host");
  return HostTensor::Load(value.host);
}

}  // namespace tessera::graph
