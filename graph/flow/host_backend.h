// A Backend without a device: it computes each node of a segment with an Evaluator.

#ifndef TESSERA_GRAPH_FLOW_HOST_BACKEND_H_
#define TESSERA_GRAPH_FLOW_HOST_BACKEND_H_

#include <functional>
#include <utility>

#include "absl/status/statusor.h"
#include "graph/flow/segment.h"

namespace tessera::graph {

class HostBackend : public Backend {
 public:
  // Sees the graph, and may change its inputs, before each run of a segment. An error ends the run.
  using Visitor = std::function<absl::Status(const Graph& graph, HostTensors& inputs)>;

  explicit HostBackend(Evaluator evaluator, Visitor visit = nullptr)
      : evaluator_(std::move(evaluator)), visit_(std::move(visit)) {}

  absl::StatusOr<RunValues> Run(const Segment& segment, const RunValues& inputs) override;
  absl::StatusOr<SharedTensor> Read(const RunValue& value) override;
  absl::Status Wait() override { return absl::OkStatus(); }

 private:
  Evaluator evaluator_;
  Visitor visit_;
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_FLOW_HOST_BACKEND_H_
