// A segment is a part of a model that is one static Graph. Control flow and shapes that depend on
// data cut a model into segments, between which the host reads a count or a condition. Most models
// are one segment.
//
// A Backend runs segments: on a device, or with the references.

#ifndef TESSERA_GRAPH_FLOW_SEGMENT_H_
#define TESSERA_GRAPH_FLOW_SEGMENT_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "cl/runtime/tensor.h"
#include "core/host_tensor.h"
#include "graph/ir/eval/evaluate.h"
#include "graph/ir/graph.h"

namespace tessera::graph {

// Its address is its identity, by which a backend keeps what it has compiled.
struct Segment {
  // The inputs whose data decides shapes or branches. A graph is valid only for that data.
  std::set<std::string> static_inputs;
  // The graph for these inputs, in which the static ones are constants. `evaluator` computes the
  // static values that the host cannot. Any number of threads may call it at once.
  std::function<absl::StatusOr<Graph>(const TensorInfos& inputs, const HostTensors& static_data,
                                      const Evaluator& evaluator)>
      import;
};

// A tensor during a run: on the host, on the device, or both. It is never written.
struct RunValue {
  const TensorInfo& info() const { return host != nullptr ? host->info() : device->info(); }

  SharedTensor host;
  std::optional<Tensor> device;
};
using RunValues = std::map<std::string, RunValue, std::less<>>;

class Backend {
 public:
  virtual ~Backend() = default;

  // The outputs of the segment's graph, which later runs leave as they are. It may only enqueue.
  virtual absl::StatusOr<RunValues> Run(const Segment& segment, const RunValues& inputs) = 0;
  // The value's elements. It waits for them if they are only on the device.
  virtual absl::StatusOr<SharedTensor> Read(const RunValue& value) = 0;
  // The value in a form that many runs can read without a copy for each.
  virtual absl::StatusOr<RunValue> Upload(const RunValue& value) { return value; }
  // Waits for all runs so far. A long loop calls it now and then, to bound the queue.
  virtual absl::Status Wait() = 0;
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_FLOW_SEGMENT_H_
