// What the harness needs of a Model, and users are not promised.

#ifndef TESSERA_GRAPH_MODEL_INTERNALS_H_
#define TESSERA_GRAPH_MODEL_INTERNALS_H_

#include "absl/status/statusor.h"
#include "core/host_tensor.h"
#include "graph/evaluate.h"
#include "graph/graph.h"
#include "graph/model.h"

namespace tessera::graph {

struct ModelInternals {
  // The graph for these inputs, not optimised. `evaluator` computes the values that decide it.
  static absl::StatusOr<Graph> Import(const Model& model, const HostTensors& inputs,
                                      const Evaluator& evaluator);
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_MODEL_INTERNALS_H_
