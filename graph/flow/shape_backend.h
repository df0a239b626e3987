// A Backend for a dry run, which finds only types and shapes. It imports each segment but computes
// nothing, so a result that is not a constant is all zeros.

#ifndef TESSERA_GRAPH_FLOW_SHAPE_BACKEND_H_
#define TESSERA_GRAPH_FLOW_SHAPE_BACKEND_H_

#include "absl/status/statusor.h"
#include "graph/flow/segment.h"

namespace tessera::graph::flow {

class ShapeBackend : public Backend {
 public:
  // `real` made the values from which the dry run starts.
  explicit ShapeBackend(Backend& real) : real_(real) {}

  absl::StatusOr<RunValues> Run(const Segment& segment, const RunValues& inputs) override;
  absl::StatusOr<SharedTensor> Read(const RunValue& value) override { return real_.Read(value); }
  absl::Status Wait() override { return absl::OkStatus(); }

 private:
  Backend& real_;
};

}  // namespace tessera::graph::flow

#endif  // TESSERA_GRAPH_FLOW_SHAPE_BACKEND_H_
