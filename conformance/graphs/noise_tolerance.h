// Compares a graph's outputs with the reference, element by element and on any data.
//
// No error bound holds through a whole graph, and a norm over the output lets one outlier hide
// every other error. So the tolerance is measured, as in Monte Carlo arithmetic: the reference runs
// again with each result moved by many times its rounding error, and an element may differ by twice
// as much as that moves it. NaN and the infinities match only their like, unless the noise changes
// them too.

#ifndef TESSERA_CONFORMANCE_GRAPHS_NOISE_TOLERANCE_H_
#define TESSERA_CONFORMANCE_GRAPHS_NOISE_TOLERANCE_H_

#include "absl/status/statusor.h"
#include "core/host_tensor.h"
#include "graph/ir/graph.h"

namespace tessera::conformance {

// OK, or what is wrong with `run`. With `f16`, as in CompileOptions, a run may report an overflow
// if the f32 graph comes near one.
absl::Status CheckWithinNoise(const graph::Graph& graph, const HostTensors& inputs, bool f16,
                              const absl::StatusOr<HostTensors>& run);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GRAPHS_NOISE_TOLERANCE_H_
