// Evaluates a graph's nodes with the same kernels that run it.

#ifndef TESSERA_GRAPH_COMPILE_DEVICE_EVALUATOR_H_
#define TESSERA_GRAPH_COMPILE_DEVICE_EVALUATOR_H_

#include "cl/runtime/context.h"
#include "graph/ir/evaluate.h"

namespace tessera::graph {

// Runs each operator on the device and waits for it, unless it is small and HostEvaluator takes it.
Evaluator DeviceEvaluator(const Context& context);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_COMPILE_DEVICE_EVALUATOR_H_
