// The graph sweep: a fuzzer for the passes, the views and the memory plan. It draws a model from a
// seed, holds its optimised run against the unoptimised reference, and shrinks one that fails.

#ifndef TESSERA_CONFORMANCE_GRAPHS_GRAPH_FUZZER_H_
#define TESSERA_CONFORMANCE_GRAPHS_GRAPH_FUZZER_H_

#include <cstdint>
#include <functional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cl/runtime/context.h"
#include "conformance/graphs/graph_case.h"

namespace tessera::conformance {

// A few graphs hold a layer that is large enough for a device of so many compute units.
GraphCase DrawGraph(uint64_t seed, int compute_units);

// Optimises and runs a graph, with CompileOptions::f16 or without.
using GraphRunner =
    std::function<absl::StatusOr<HostTensors>(const graph::Graph&, const HostTensors&, bool f16)>;
// It also holds each step to its operator's bound.
GraphRunner DeviceRunner(const Context& context);

// OK, or what is wrong.
absl::Status CheckGraph(const GraphCase& c, const GraphRunner& runner);

// A part of the graph that still fails. Values from the rest become its inputs.
GraphCase ShrinkGraph(GraphCase c, absl::FunctionRef<bool(const GraphCase&)> fails);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GRAPHS_GRAPH_FUZZER_H_
