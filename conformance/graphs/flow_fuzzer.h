// The graph fuzzer's models with control flow. They nest branches, loops and shapes that depend on
// data around the usual patterns, and run several times on one loaded Model. So they also test what
// a Model keeps between runs: its executables, its weights and its memory.

#ifndef TESSERA_CONFORMANCE_GRAPHS_FLOW_FUZZER_H_
#define TESSERA_CONFORMANCE_GRAPHS_FLOW_FUZZER_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cl/runtime/context.h"
#include "conformance/graphs/flow_case.h"

namespace tessera::conformance {

// The same seed gives the same case.
FlowCase DrawFlow(uint64_t seed);

// Loads the model once, and gives the result of each run.
using RunResults = std::vector<absl::StatusOr<HostTensors>>;
using FlowRunner = std::function<absl::StatusOr<RunResults>(const FlowCase&)>;
FlowRunner ModelRunner(const Context& context);

// OK, or what is wrong with the first run that differs from its unrolled graph.
absl::Status CheckFlow(const FlowCase& c, const FlowRunner& runner);

// The same model, with as few of its runs as still fail.
FlowCase ShrinkGraph(FlowCase c, absl::FunctionRef<bool(const FlowCase&)> fails);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GRAPHS_FLOW_FUZZER_H_
