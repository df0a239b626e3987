// Walks the subgraphs of If, Loop, Scan and the like. A subgraph's nodes may read the values of the
// graphs around it by name, and those are its captures.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_READER_SUBGRAPHS_H_
#define TESSERA_GRAPH_IMPORT_ONNX_READER_SUBGRAPHS_H_

#include <functional>

#include "absl/status/status.h"
#include "graph/import/onnx/reader/model.h"

namespace tessera::graph::onnx {

// Replaces each of the node's own subgraphs by a copy that `rewrite` has changed.
absl::Status RewriteSubgraphs(Node& node, const std::function<absl::Status(Model&)>& rewrite);

// Checks that each value is defined once, and sorts the nodes topologically, in subgraphs too.
// Nodes that are in order already stay so.
absl::Status SortNodes(Model& model);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_READER_SUBGRAPHS_H_
