// No kernel computes in f64, so a graph holds no such node. Shape arithmetic still may: its inputs
// are known, and it is done on the host as it is imported.

#ifndef TESSERA_GRAPH_IMPORT_F64_ARITHMETIC_H_
#define TESSERA_GRAPH_IMPORT_F64_ARITHMETIC_H_

#include <string>

#include "absl/status/statusor.h"
#include "graph/ir/graph.h"

namespace tessera::graph {

// As Graph::Add, but it computes the outputs and adds them as constants. Unimplemented if an input
// depends on the graph's inputs, or if the host lacks the operator.
absl::StatusOr<ValueIds> FoldInF64(Graph& graph, const std::string& name, const Operator& op,
                                   const ValueIds& inputs, const TensorInfos& outputs);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IMPORT_F64_ARITHMETIC_H_
