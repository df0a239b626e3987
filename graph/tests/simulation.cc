#include "graph/tests/simulation.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <string>
#include <vector>

#include "cl/abi/kernel_source.h"
#include "cl/runtime/testing.h"
#include "graph/compile/memory_plan.h"
#include "gtest/gtest.h"
#include "reference/reference.h"

namespace tessera::graph {
namespace {

bool Overflows(const Problem& problem, const HostTensors& inputs, const std::string& slot) {
  const reference::Expected expected = Must(reference::Compute(problem, inputs, slot));
  return std::ranges::any_of(expected.elements, [](const reference::Element& element) {
    return std::abs(element.value) >= 65520 && std::isfinite(static_cast<float>(element.value));
  });
}

class Simulation {
 public:
  Simulation(const Placement& placement, const DeviceInfo& device)
      : placement_(placement), memory_(Must(PlanMemory(placement.blocks, device))) {
    for (const int64_t bytes : memory_.buffer_bytes) {
      EXPECT_LE(bytes, device.max_allocation_bytes);
      buffers_.emplace_back(bytes, std::byte{0xff});
    }
    for (size_t i = 0; i < placement.blocks.size(); ++i) {
      EXPECT_EQ(memory_.addresses[i].byte % kBlockAlignment, 0);
      if (const auto& data = placement.blocks[i].data) Write({i, data->info()}, *data);
    }
  }

  absl::StatusOr<HostTensors> Run(const HostTensors& inputs) {
    for (const auto& [name, place] : placement_.inputs) Write(place, inputs.at(name));
    for (const Task& task : placement_.tasks) {
      TensorInfos infos;
      for (const auto& [slot, place] : task.tensors) infos[slot] = place.info;
      const Problem problem = Must(Problem::Create(task.op, infos));
      // A kernel may write before it has read everything.
      for (const std::string& slot : problem.outputs())
        Write(task.tensors.at(slot), HostTensor(infos[slot].dtype, infos[slot].shape));
      HostTensors data;
      for (const std::string& slot : problem.inputs()) data[slot] = Read(task.tensors.at(slot));
      for (const auto& [slot, result] : Must(reference::Run(problem, data))) {
        if (infos[slot].checks_overflow && Overflows(problem, data, slot))
          return InvalidArgument(task.name, ": ", kOverflowFault);
        Write(task.tensors.at(slot), result);
      }
    }
    HostTensors outputs;
    for (const auto& [name, place] : placement_.outputs) outputs[name] = Read(place);
    return outputs;
  }

 private:
  std::byte* Element(const Place& place, int64_t index) {
    int64_t offset = place.info.offset;
    for (int axis = place.info.rank() - 1; axis >= 0; --axis) {
      offset += index % place.info.dim(axis) * place.info.stride(axis);
      index /= place.info.dim(axis);
    }
    const auto [buffer, byte] = memory_.addresses[place.block];
    return &buffers_[buffer].at(byte + offset * SizeOf(place.info.dtype));
  }

  void Write(const Place& place, const HostTensor& data) {
    const int size = SizeOf(data.dtype());
    for (int64_t i = 0; i < data.elements(); ++i)
      std::memcpy(Element(place, i), &data.bytes()[i * size], size);
  }

  HostTensor Read(const Place& place) {
    HostTensor data(place.info.dtype, place.info.shape);
    const int size = SizeOf(data.dtype());
    for (int64_t i = 0; i < data.elements(); ++i)
      std::memcpy(&data.bytes()[i * size], Element(place, i), size);
    return data;
  }

  const Placement& placement_;
  MemoryPlan memory_;
  std::vector<std::vector<std::byte>> buffers_;
};

}  // namespace

DeviceInfo DeviceWith(int64_t max_allocation_bytes, int64_t global_memory_bytes) {
  DeviceInfo device;
  device.max_allocation_bytes = max_allocation_bytes;
  device.global_memory_bytes = global_memory_bytes;
  return device;
}

absl::StatusOr<HostTensors> Simulate(const Placement& placement, const HostTensors& inputs,
                                     const DeviceInfo& device) {
  return Simulation(placement, device).Run(inputs);
}

}  // namespace tessera::graph
