// Access to a Model for the conformance harness and the command. None of this is public.

#ifndef TESSERA_GRAPH_MODEL_MODEL_INTERNALS_H_
#define TESSERA_GRAPH_MODEL_MODEL_INTERNALS_H_

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/host_tensor.h"
#include "graph/flow/program.h"
#include "graph/ir/eval/evaluate.h"
#include "graph/ir/graph.h"
#include "graph/model/model.h"

namespace tessera::graph {

struct ModelInternals {
  // Called in place of each segment's run, with its inputs in place. It must run the executable.
  using Observer = std::function<absl::Status(const Segment&, const Executable&)>;

  // As Model::Run.
  static absl::StatusOr<HostTensors> Run(const Model& model, const HostTensors& inputs,
                                         const Observer& observer, const RunOptions& options = {});
  static const Program& ProgramOf(const Model& model);
  // The graph for these inputs, before optimisation and in the model's own types. `evaluator`
  // computes the static values that the host cannot.
  static absl::StatusOr<Graph> Import(const Model& model, const HostTensors& inputs,
                                      const Evaluator& evaluator);
  static const ModelOptions& Options(const Model& model);
  // The names of its inputs and optional inputs, as its file lists them.
  static const std::vector<std::string>& InputOrder(const Model& model);
  // The paths of its external data.
  static const std::set<std::string>& DataFiles(const Model& model);
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_MODEL_MODEL_INTERNALS_H_
