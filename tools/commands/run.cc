// `tessera run` runs a model once, from files to files.

#include <set>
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

absl::Status WriteOutputs(const graph::Model& model, const HostTensors& outputs,
                          const RunFlags& flags, const std::vector<std::string>& keep) {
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

absl::Status Inspect(const ModelSession& session, graph::Model& model, const HostTensors& inputs,
                     const RunFlags& flags, ProgressLine& progress_line) {
  const bool timed = flags.profile || !flags.trace.empty();
  if (!timed && flags.dot.empty()) return absl::OkStatus();
  std::set<std::string> drawn;
  std::string dot;  // Graphviz takes several graphs in one file.
  Profiler profiler;
  const auto inspect = [&](const graph::Executable& executable) {
    if (!flags.dot.empty() && drawn.insert(executable.dot()).second) dot += executable.dot();
    return timed ? profiler.Add(executable, progress_line) : absl::OkStatus();
  };
  TESSERA_RETURN_IF_ERROR(session.Run(model, inputs, inspect).status());
  if (!flags.dot.empty()) TESSERA_RETURN_IF_ERROR(WriteOutput("--dot", flags.dot, dot));
  const std::vector<StepProfile> steps = profiler.Steps();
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
  ProgressLine progress_line = session.ShowProgress("Running the model");
  TESSERA_ASSIGN_OR_RETURN(const HostTensors outputs, session.Run(model, inputs));
  TESSERA_RETURN_IF_ERROR(WriteOutputs(model, outputs, flags, keep));
  TESSERA_RETURN_IF_ERROR(Inspect(session, model, inputs, flags, progress_line));
  return ExitStatus::kSuccess;
}

}  // namespace tessera
