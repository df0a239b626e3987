// An Evaluator for constant folding, which uses the same kernels that run the graph.

#ifndef TESSERA_GRAPH_COMPILE_DEVICE_EVALUATOR_H_
#define TESSERA_GRAPH_COMPILE_DEVICE_EVALUATOR_H_

#include "cl/runtime/context.h"
#include "graph/ir/eval/evaluate.h"

namespace tessera::graph {

// Runs what HostEvaluator does not take on the device, and waits for it.
Evaluator DeviceEvaluator(const Context& context);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_COMPILE_DEVICE_EVALUATOR_H_
