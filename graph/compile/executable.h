// An Executable is a Graph compiled for one device: a list of kernel launches, with all memory
// allocated and bound. Create runs the passes, assigns layouts (placement.h), packs the activations
// into arenas (memory_plan.h) and compiles each node's kernels.
//
// A run allocates nothing, compiles nothing and never waits. One thread at a time may use it.

#ifndef TESSERA_GRAPH_COMPILE_EXECUTABLE_H_
#define TESSERA_GRAPH_COMPILE_EXECUTABLE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/plan/binding.h"
#include "cl/plan/plan.h"
#include "cl/plan/tuning_table.h"
#include "cl/runtime/context.h"
#include "cl/runtime/event.h"
#include "cl/runtime/tensor.h"
#include "graph/ir/graph.h"

namespace tessera::graph {

// How far the building of a graph's kernels has come.
struct CompileProgress {
  int done = 0;  // Of the graph's nodes.
  int total = 0;
};

struct CompileOptions {
  bool optimize = true;  // Otherwise each node runs as it is, on dense tensors.
  // Mixed precision: computes f32 values in f16 where that is safe. The inputs and outputs keep
  // their types, and a run in which an activation overflows is an error.
  bool f16 = false;
  const TuningTable* tuning = nullptr;
  // Called as nodes get their kernels, by one thread at a time, and last with done == total.
  std::function<void(const CompileProgress&)> progress;
};

class Executable {
 public:
  struct Step {
    std::string name;       // The node's.
    std::string case_line;  // With its variant.
    Plan plan;
    Tensors tensors;  // By slot. Later steps may use their memory again.
    Binding binding;
  };

  // InvalidArgument if the graph does not fit the device's memory.
  static absl::StatusOr<Executable> Create(const Context& context, const Graph& graph,
                                           const CompileOptions& options = {});

  // Dense device tensors by name. Write the inputs, run, and read the outputs.
  const Tensors& inputs() const { return inputs_; }
  const Tensors& outputs() const { return outputs_; }
  // As Binding::Run.
  absl::Status Run(Events wait_for = {}, Event* done = nullptr) const;
  // Runs, waits, and returns every output. Its errors are those of this run alone. If a graph with
  // f16 values overflows on the way, which Run reports as an error, this runs it again in f32.
  absl::StatusOr<HostTensors> RunAndDownload() const;

  const std::vector<Step>& steps() const { return steps_; }
  // The size of the arenas that hold the activations, and the peak size of the activations that are
  // live at once. The second is a lower bound on the first.
  int64_t activation_bytes() const { return activation_bytes_; }
  int64_t live_bytes() const { return live_bytes_; }
  // The optimised graph, in Graphviz's language.
  const std::string& dot() const { return dot_; }

 private:
  struct F32Fallback;

  explicit Executable(Context context) : context_(std::move(context)) {}

  absl::StatusOr<HostTensors> RunWithoutFallback() const;
  absl::StatusOr<HostTensors> RunInF32() const;

  Context context_;
  Tensors inputs_;
  Tensors outputs_;
  std::vector<Step> steps_;
  int64_t activation_bytes_ = 0;
  int64_t live_bytes_ = 0;
  std::string dot_;
  std::shared_ptr<F32Fallback> f32_fallback_;  // Null unless the graph itself has f16 values.
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_COMPILE_EXECUTABLE_H_
