// What a whole graph must compute: each node by its reference, with no pass between. Values that
// the graph declares as f16 are kept in f32, and only casts and the outputs round them.

#ifndef TESSERA_CONFORMANCE_CHECK_GRAPH_REFERENCE_H_
#define TESSERA_CONFORMANCE_CHECK_GRAPH_REFERENCE_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/host_tensor.h"
#include "core/ops/problem.h"
#include "graph/flow/host_backend.h"
#include "graph/flow/program.h"
#include "graph/ir/eval/evaluate.h"
#include "graph/ir/graph.h"
#include "reference/reference.h"

namespace tessera::conformance {

// The graph's outputs, in their declared types.
absl::StatusOr<HostTensors> ReferenceOutputs(const graph::Graph& graph, const HostTensors& inputs);

// The same for a model of any number of segments. `visit`, unless null, sees each before it runs.
absl::StatusOr<HostTensors> ReferenceOutputs(const graph::Program& program,
                                             const HostTensors& inputs,
                                             const graph::HostBackend::Visitor& visit);

// A graph's outputs before those in f16 are rounded. `store` gives the value of each float that a
// node stores, and so can add noise to it.
using StoreFloat = absl::FunctionRef<double(const Problem&, const reference::Element&)>;
absl::StatusOr<graph::SharedTensors> UnroundedOutputs(const graph::Graph& graph,
                                                      const HostTensors& inputs, StoreFloat store);

HostTensor Converted(const HostTensor& tensor, DataType type);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_GRAPH_REFERENCE_H_
