// A program is a model in any file format, as segments and the control flow between them.

#ifndef TESSERA_GRAPH_FLOW_PROGRAM_H_
#define TESSERA_GRAPH_FLOW_PROGRAM_H_

#include <functional>

#include "absl/status/statusor.h"
#include "graph/flow/segment.h"

namespace tessera::graph {

struct Program {
  // All of the model as one segment. Importing it fails if the model needs the host between two.
  Segment whole;
};

// The model's outputs, by name. `inputs` holds the optional inputs only if the run gives them.
// `cancelled`, unless null, is asked before each segment; the run then ends as Cancelled.
absl::StatusOr<RunValues> Interpret(const Program& program, const RunValues& inputs,
                                    Backend& backend, const std::function<bool()>& cancelled);

// The segment, if a run is nothing but one run of it, on the model's own inputs and outputs.
const Segment* OnlySegment(const Program& program);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_FLOW_PROGRAM_H_
