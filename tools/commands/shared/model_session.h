// What the subcommands that run models share: the device and the options.

#ifndef TESSERA_TOOLS_COMMANDS_SHARED_MODEL_SESSION_H_
#define TESSERA_TOOLS_COMMANDS_SHARED_MODEL_SESSION_H_

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "cl/plan/tuning_table.h"
#include "cl/runtime/context.h"
#include "graph/model/model.h"
#include "tools/commands/commands.h"

namespace tessera {

// It must outlive the models that it loads.
class ModelSession {
 public:
  static absl::StatusOr<ModelSession> Open(const CommonFlags& flags);

  const Context& context() const { return context_; }
  absl::StatusOr<graph::Model> Load(const std::string& path) const;
  // Model::Prepare, with progress, and with the warnings of planning, each printed once.
  absl::StatusOr<std::shared_ptr<const graph::Executable>> Prepare(graph::Model& model,
                                                                   const HostTensors& inputs) const;

 private:
  explicit ModelSession(Context context) : context_(std::move(context)) {}

  Context context_;
  graph::ModelOptions options_;
  std::shared_ptr<const TuningTable> tuning_;
};

// Prints the warnings from planning the steps, each once.
void PrintWarningsOf(const graph::Executable& executable);

absl::Status CheckModelType(DataType dtype);

// "f32 2x3".
std::string TypeAndShape(const HostTensor& tensor);

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_SHARED_MODEL_SESSION_H_
