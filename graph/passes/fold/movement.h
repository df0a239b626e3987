// What constant folding shares with SimplifyMovement.

#ifndef TESSERA_GRAPH_PASSES_FOLD_MOVEMENT_H_
#define TESSERA_GRAPH_PASSES_FOLD_MOVEMENT_H_

#include <optional>

#include "core/ops/movement.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {

// The forward slice that picks the same elements as the node, if that is one itself, or is a gather
// of constant, evenly spaced indices.
std::optional<Slice> AsForwardSlice(const Rewriter& rewriter, const Node& node);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_PASSES_FOLD_MOVEMENT_H_
