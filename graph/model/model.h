// An ONNX model on a device. Its work is parted by how often it is needed:
//
//   Load        Once            Maps the file. Each weight goes to the device when first needed.
//   Specialise  For each shape  Optimises and plans. An input whose value affects shapes, such as
//                               a Reshape's target, counts as part of the shape.
//   Bind        For new memory  Sets the arguments of the kernels whose tensors have changed.
//   Run         Each time       Enqueues.
//
// Copies share all of this, and any number of threads may run one model at once.

#ifndef TESSERA_GRAPH_MODEL_MODEL_H_
#define TESSERA_GRAPH_MODEL_MODEL_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/runtime/context.h"
#include "core/host_tensor.h"
#include "graph/compile/executable.h"
#include "graph/ir/port.h"

namespace tessera::graph {

struct ModelOptions {
  CompileOptions compile;      // Its tuning table must outlive the model.
  int cached_executables = 8;  // Shapes to keep ready. The least recently used goes first.
};

struct RunOptions {
  // Asked between the segments of a model and the iterations of its loops, on the calling thread.
  // Once it is true, the run ends with a Cancelled error.
  std::function<bool()> cancelled;
  // For RunOnDevice: the model's context with another queue, from WithQueue or WithNewQueue. Runs
  // on one queue take turns, so give each thread its own.
  std::optional<Context> context;
};

class Model {
 public:
  // Unimplemented, listing them all, if the model has operators or modes that Tessera lacks.
  static absl::StatusOr<Model> Load(const Context& context, const std::string& path,
                                    const ModelOptions& options = {});

  // From the bytes of a file, which are copied. Such a model cannot have external data.
  static absl::StatusOr<Model> LoadBytes(const Context& context, std::span<const std::byte> bytes,
                                         const ModelOptions& options = {});

  const std::vector<Port>& inputs() const;
  // The inputs that have an initializer. Each is a constant, unless a run gives it.
  const std::vector<Port>& optional_inputs() const;
  const std::vector<Port>& outputs() const;

  // Checks the inputs, finds or compiles their executable, and uploads them to it. The next call
  // with such inputs, from any thread, writes to the same tensors. It fails for a model that needs
  // the host in the middle of a run, such as one with a loop.
  absl::StatusOr<std::shared_ptr<const Executable>> Prepare(const HostTensors& inputs);
  // Uploads the inputs, runs, and downloads every output.
  absl::StatusOr<HostTensors> Run(const HostTensors& inputs, const RunOptions& options = {});
  // Enqueues a run on device tensors, and returns every output. Those in `outputs` are written to
  // the caller's tensors, which may be inputs too, and the rest to new ones. It waits only for data
  // that decides a shape or a branch, so the errors of kernels come with the queue's next wait.
  absl::StatusOr<Tensors> RunOnDevice(const Tensors& inputs, const Tensors& outputs = {},
                                      const RunOptions& options = {});

 private:
  friend struct ModelInternals;
  struct State;

  explicit Model(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_MODEL_MODEL_H_
