// What the subcommands that run models share: the device, the options, and inputs from files.

#ifndef TESSERA_TOOLS_MODEL_SESSION_H_
#define TESSERA_TOOLS_MODEL_SESSION_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/plan/tuning_table.h"
#include "cl/runtime/context.h"
#include "graph/model.h"
#include "tools/commands.h"

namespace tessera {

// It must outlive the models that it loads.
class ModelSession {
 public:
  static absl::StatusOr<ModelSession> Open(const CommonFlags& common, const ModelFlags& flags);

  const Context& context() const { return context_; }
  absl::StatusOr<graph::Model> Load(const std::string& path) const;

 private:
  explicit ModelSession(Context context) : context_(std::move(context)) {}

  Context context_;
  graph::ModelOptions options_;
  std::shared_ptr<const TuningTable> tuning_;
};

struct InputFile {
  graph::Port port;
  std::string path;
};

// From the values of --input. A model with one input needs no NAME=.
absl::StatusOr<std::vector<InputFile>> MatchInputs(const std::vector<std::string>& arguments,
                                                   const std::vector<graph::Port>& ports);
absl::StatusOr<HostTensors> ReadInputs(const std::vector<InputFile>& files);

// Those of planning, such as a tuning entry that was passed over. Each is printed once.
void PrintStepWarnings(const graph::Executable& executable);

// "f32 2x3".
std::string TypeAndShape(const HostTensor& tensor);

}  // namespace tessera

#endif  // TESSERA_TOOLS_MODEL_SESSION_H_
