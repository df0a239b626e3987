// A differential fuzzer for the graph compiler: its passes, views and memory plan. It draws a model
// from a seed, compares the optimised run with the unoptimised reference, and shrinks a model that
// fails.

#ifndef TESSERA_CONFORMANCE_GRAPHS_GRAPH_FUZZER_H_
#define TESSERA_CONFORMANCE_GRAPHS_GRAPH_FUZZER_H_

#include <cstdint>
#include <functional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cl/runtime/context.h"
#include "conformance/graphs/graph_case.h"

namespace tessera::conformance {

// The same arguments give the same graph. A few hold a layer that is large enough to fill a device
// with this many compute units.
GraphCase DrawGraph(uint64_t seed, int compute_units);

// Optimises and runs a graph, with CompileOptions::f16 or without.
using GraphRunner =
    std::function<absl::StatusOr<HostTensors>(const graph::Graph&, const HostTensors&, bool f16)>;
// Runs graphs on a device, and also checks each step against its operator's bound.
GraphRunner DeviceRunner(const Context& context);

// OK, or what is wrong.
absl::Status CheckGraph(const GraphCase& c, const GraphRunner& runner);

// A part of the graph that still fails. Values from the rest become its inputs.
GraphCase ShrinkGraph(GraphCase c, absl::FunctionRef<bool(const GraphCase&)> fails);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GRAPHS_GRAPH_FUZZER_H_
