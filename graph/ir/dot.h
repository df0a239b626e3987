// Prints a graph in Graphviz's DOT language.

#ifndef TESSERA_GRAPH_IR_DOT_H_
#define TESSERA_GRAPH_IR_DOT_H_

#include <string>

#include "graph/ir/graph.h"

namespace tessera::graph {

// Nodes are boxes, inputs and outputs are ovals, and constants are listed in the nodes that read
// them.
std::string FormatDot(const Graph& graph);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IR_DOT_H_
