#include "graph/flow/program.h"

namespace tessera::graph {

absl::StatusOr<RunValues> Interpret(const Program& program, const RunValues& inputs,
                                    Backend& backend, const std::function<bool()>& cancelled) {
  if (cancelled && cancelled()) return absl::CancelledError("the run was cancelled");
  return backend.Run(program.whole, inputs);
}

const Segment* OnlySegment(const Program& program) { return &program.whole; }

}  // namespace tessera::graph
