// For tests: runs a placement's tasks by their references, on host buffers that are laid out as the
// device's would be.

#ifndef TESSERA_GRAPH_TESTS_SIMULATION_H_
#define TESSERA_GRAPH_TESTS_SIMULATION_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "core/host_tensor.h"
#include "graph/compile/placement.h"

namespace tessera::graph {

DeviceInfo DeviceWith(int64_t max_allocation_bytes, int64_t global_memory_bytes = int64_t{1} << 40);

// It reports an overflow of f16 as a kernel does.
absl::StatusOr<HostTensors> Simulate(const Placement& placement, const HostTensors& inputs,
                                     const DeviceInfo& device = DeviceWith(1 << 30));

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_TESTS_SIMULATION_H_
