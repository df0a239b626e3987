// How a node is fused into the layer before it. A reshape may lie between the two, as it does after
// every 1-D convolution, which runs as a 2-D one. The reshape then moves to the end:
//
//   conv2d -> reshape -> relu    becomes    conv2d with activation=relu -> reshape

#ifndef TESSERA_GRAPH_PASSES_EPILOGUE_H_
#define TESSERA_GRAPH_PASSES_EPILOGUE_H_

#include "graph/passes/rewriter.h"

namespace tessera::graph {

// The node whose "dst", perhaps reshaped, is the value. Null unless nothing else reads that.
const Node* LayerBehind(const Rewriter& rewriter, ValueId id);

// As Rewriter::TryReplace. `op` on `inputs` does the work of both `layer` and `node`.
bool TryFuse(Rewriter& rewriter, const Node& layer, const Node& node, const Operator& op,
             const ValueIds& inputs);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_PASSES_EPILOGUE_H_
