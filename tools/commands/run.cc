// `tessera run` runs a model once, from files to files.

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "graph/model/model_internals.h"
#include "tools/commands/commands.h"
#include "tools/commands/shared/model_session.h"
#include "tools/io/console.h"
#include "tools/io/files.h"
#include "tools/io/model_inputs.h"
#include "tools/io/output_paths.h"
#include "tools/io/profile.h"

namespace tessera {
namespace {

// Every file that the command or the model names, other than the outputs. Fails if it would write
// over one.
absl::StatusOr<std::vector<std::string>> FilesInUse(const CommonFlags& common,
                                                    const RunFlags& flags,
                                                    const graph::Model& model,
                                                    const std::vector<InputFile>& inputs) {
  std::vector<std::string> files = {common.model.path};
  for (const std::string& path : graph::ModelInternals::DataFiles(model)) files.push_back(path);
  if (!common.tuning.empty()) files.push_back(common.tuning);
  for (const InputFile& input : inputs) files.push_back(input.path);
  for (const auto& [flag, path] : {std::pair{"--trace", flags.trace}, {"--dot", flags.dot}}) {
    TESSERA_RETURN_IF_ERROR(CheckDistinctFrom(flag, path, files));
    TESSERA_RETURN_IF_ERROR(CheckMayOverwrite(flag, path));
    if (!path.empty()) files.push_back(path);
  }
  return files;
}

absl::Status RunToFiles(graph::Model& model, const HostTensors& inputs, const RunFlags& flags,
                        const std::vector<std::string>& keep) {
  const ProgressLine progress_line("Running the model");
  TESSERA_ASSIGN_OR_RETURN(const HostTensors outputs, model.Run(inputs));
  std::vector<std::string> names;
  for (const auto& port : model.outputs()) names.push_back(port.name);
  const std::vector<std::string> paths =
      OutputPaths(names, flags.output_dir, flags.output_format, keep);
  std::vector<TensorFile> files;
  for (size_t i = 0; i < names.size(); ++i)
    files.push_back({paths[i], names[i], outputs.at(names[i])});
  if (!flags.output_dir.empty()) TESSERA_RETURN_IF_ERROR(WriteTensorFiles(files));
  for (const auto& [path, name, tensor] : files)
    Print(absl::StrCat(name, ": ", TypeAndShape(tensor),
                       flags.output_dir.empty() ? "" : " -> " + path));
  return absl::OkStatus();
}

absl::Status Inspect(const graph::Executable& executable, const RunFlags& flags) {
  if (!flags.dot.empty())
    TESSERA_RETURN_IF_ERROR(WriteOutput("--dot", flags.dot, executable.dot()));
  if (!flags.profile && flags.trace.empty()) return absl::OkStatus();
  TESSERA_ASSIGN_OR_RETURN(const std::vector<StepProfile> steps, Profile(executable));
  if (flags.profile) PrintProfile(steps);
  return flags.trace.empty() ? absl::OkStatus()
                             : WriteOutput("--trace", flags.trace, FormatTrace(steps));
}

}  // namespace

absl::StatusOr<ExitStatus> RunModel(const CommonFlags& common, const RunFlags& flags) {
  TESSERA_ASSIGN_OR_RETURN(const ModelSession session, ModelSession::Open(common));
  TESSERA_ASSIGN_OR_RETURN(graph::Model model, session.Load(common.model.path));
  TESSERA_ASSIGN_OR_RETURN(
      const std::vector<InputFile> files,
      MatchInputs(common.model.inputs, model.inputs(), model.optional_inputs()));
  TESSERA_ASSIGN_OR_RETURN(const std::vector<std::string> keep,
                           FilesInUse(common, flags, model, files));
  TESSERA_ASSIGN_OR_RETURN(const HostTensors inputs, ReadInputs(files));
  for (const auto& port : model.inputs()) {
    if (!inputs.contains(port.name))
      return InvalidArgument("the input '", port.name, "' is missing; add --input ", port.name,
                             "=FILE");
  }
  TESSERA_RETURN_IF_ERROR(CreateDirectory("--output-dir", flags.output_dir));
  TESSERA_ASSIGN_OR_RETURN(const auto executable, session.Prepare(model, inputs));
  TESSERA_RETURN_IF_ERROR(RunToFiles(model, inputs, flags, keep));
  TESSERA_RETURN_IF_ERROR(Inspect(*executable, flags));
  return ExitStatus::kSuccess;
}

}  // namespace tessera
