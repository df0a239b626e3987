#include "conformance/check/graph_reference.h"

#include <memory>
#include <string>

#include "core/ops/conversion.h"
#include "core/status.h"

namespace tessera::conformance {
namespace {

using enum DataType;

absl::StatusOr<HostTensors> ComputeInFloats(const Problem& declared, HostTensors inputs,
                                            StoreFloat store) {
  TensorInfos infos = declared.tensors();
  for (auto& [slot, info] : infos) {
    if (info.dtype != kF16 || (slot == "dst" && declared.op().As<TypeCast>() != nullptr)) continue;
    info.dtype = kF32;
    if (inputs.contains(slot)) inputs[slot] = Converted(inputs[slot], kF32);
  }
  TESSERA_ASSIGN_OR_RETURN(const Problem problem, Problem::Create(declared.op(), infos));
  HostTensors outputs;
  for (const std::string& slot : problem.outputs()) {
    const TensorInfo& info = problem.tensor(slot);
    if (!IsFloat(info.dtype)) return reference::Run(problem, inputs);
    TESSERA_ASSIGN_OR_RETURN(const reference::Expected expected,
                             reference::Compute(problem, inputs, slot));
    if (!expected.fault.empty()) return InvalidArgument(problem.op().name(), ": ", expected.fault);
    HostTensor& output = outputs[slot] = HostTensor(info.dtype, info.shape);
    int64_t index = 0;
    for (const reference::Element& element : expected.elements)
      output.Set(index++, store(problem, element));
  }
  return outputs;
}

double Unperturbed(const Problem&, const reference::Element& element) { return element.value; }

// A segment's outputs are rounded to their declared types, which the next segment expects.
class ReferenceBackend : public graph::HostBackend {
 public:
  explicit ReferenceBackend(const Visitor& visit)
      : HostBackend(
            [](const Problem& problem, const HostTensors& data) {
              return ComputeInFloats(problem, data, Unperturbed);
            },
            [this, visit](const graph::Graph& graph, HostTensors& inputs) {
              declared_ = graph.InfosOf(graph.outputs());
              return visit ? visit(graph, inputs) : absl::OkStatus();
            }) {}

  absl::StatusOr<graph::RunValues> Run(const graph::Segment& segment,
                                       const graph::RunValues& inputs) override {
    TESSERA_ASSIGN_OR_RETURN(graph::RunValues outputs, HostBackend::Run(segment, inputs));
    for (auto& [name, value] : outputs) {
      if (const DataType type = declared_.at(name).dtype; type != value.host->dtype())
        value.host = std::make_shared<HostTensor>(Converted(*value.host, type));
    }
    return outputs;
  }

 private:
  TensorInfos declared_;
};

}  // namespace

HostTensor Converted(const HostTensor& tensor, DataType type) {
  if (tensor.dtype() == type) return tensor;
  HostTensor result(type, tensor.shape());
  for (int64_t i = 0, count = tensor.elements(); i < count; ++i) result.Set(i, tensor.Get(i));
  return result;
}

absl::StatusOr<graph::SharedTensors> UnroundedOutputs(const graph::Graph& graph,
                                                      const HostTensors& inputs, StoreFloat store) {
  return graph::EvaluateValues(graph, graph.outputs(), inputs,
                               [&](const Problem& problem, const HostTensors& data) {
                                 return ComputeInFloats(problem, data, store);
                               });
}

absl::StatusOr<HostTensors> ReferenceOutputs(const graph::Graph& graph, const HostTensors& inputs) {
  TESSERA_ASSIGN_OR_RETURN(const graph::SharedTensors unrounded,
                           UnroundedOutputs(graph, inputs, Unperturbed));
  HostTensors outputs;
  for (const auto& [name, id] : graph.outputs())
    outputs[name] = Converted(*unrounded.at(name), graph.value(id).info.dtype);
  return outputs;
}

absl::StatusOr<HostTensors> ReferenceOutputs(const graph::Program& program,
                                             const HostTensors& inputs,
                                             const graph::HostBackend::Visitor& visit) {
  graph::RunValues values;
  for (const auto& [name, tensor] : inputs)
    values[name].host = std::make_shared<HostTensor>(tensor);
  ReferenceBackend backend(visit);
  TESSERA_ASSIGN_OR_RETURN(values, Interpret(program, values, backend, /*cancelled=*/nullptr));
  HostTensors outputs;
  for (const auto& [name, value] : values) {
    TESSERA_ASSIGN_OR_RETURN(const SharedTensor tensor, backend.Read(value));
    outputs[name] = *tensor;
  }
  return outputs;
}

}  // namespace tessera::conformance
