#include "graph/flow/shape_backend.h"

#include <memory>

#include "core/status.h"

namespace tessera::graph::flow {

absl::StatusOr<RunValues> ShapeBackend::Run(const Segment& segment, const RunValues& inputs) {
  TensorInfos infos;
  HostTensors static_data;
  for (const auto& [name, value] : inputs) {
    infos[name] = TensorInfo(value.info().dtype, value.info().shape);
    if (!segment.static_inputs.contains(name)) continue;
    TESSERA_ASSIGN_OR_RETURN(const SharedTensor data, Read(value));
    static_data[name] = *data;
  }
  const auto refuse = [](const Problem&, const HostTensors&) {
    return Unimplemented("a dry run has no device");
  };
  TESSERA_ASSIGN_OR_RETURN(const Graph graph, segment.import(infos, static_data, refuse));
  RunValues outputs;
  for (const auto& [name, id] : graph.outputs()) {
    const auto& value = graph.value(id);
    outputs[name].host = value.constant != nullptr ? value.constant
                                                   : std::make_shared<const HostTensor>(
                                                         value.info.dtype, value.info.shape);
  }
  return outputs;
}

}  // namespace tessera::graph::flow
