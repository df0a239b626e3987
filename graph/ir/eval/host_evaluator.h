// Computes the tensors that a model derives from shapes and weights on the host, with no kernel to
// build and no wait for the device.
//
// Integers are exact in 64 bits, and floats are computed in f64 and then rounded. That matters
// because OpenCL lets a device's sqrt(16) fall short of 4, which would change a shape.

#ifndef TESSERA_GRAPH_IR_EVAL_HOST_EVALUATOR_H_
#define TESSERA_GRAPH_IR_EVAL_HOST_EVALUATOR_H_

#include <cstdint>
#include <optional>

#include "graph/ir/eval/evaluate.h"

namespace tessera::graph {

// The host takes arithmetic, comparisons, conversions, reductions, ranking, indexing and movement,
// on tensors of up to `most_elements`. The operators of host_arrays.h have no limit unless they
// broadcast. `fallback` takes the rest, such as a network's layers. It also gets a bad index or an
// integer division by zero, which it reports as a run would.
Evaluator HostEvaluator(int64_t most_elements, Evaluator fallback);

// Takes each f32 of the problem as f64. Gives nothing where HostEvaluator would fall back.
std::optional<HostTensors> EvaluateInF64(int64_t most_elements, const Problem& problem,
                                         const HostTensors& inputs);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IR_EVAL_HOST_EVALUATOR_H_
