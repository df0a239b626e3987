#include "tools/model_session.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "tools/console.h"
#include "tools/files.h"
#include "tools/session.h"

namespace tessera {
namespace {

using graph::Port;

absl::StatusOr<InputFile> MatchInput(const std::string& argument, const std::vector<Port>& ports) {
  // Names and paths may both hold '=', so the longest name that fits is taken.
  const Port* match = nullptr;
  for (const Port& port : ports) {
    if (absl::StartsWith(argument, port.name + "=") &&
        (match == nullptr || port.name.size() > match->name.size()))
      match = &port;
  }
  if (match != nullptr) return InputFile{*match, argument.substr(match->name.size() + 1)};
  if (ports.size() == 1 && !absl::StrContains(argument, '=')) return InputFile{ports[0], argument};
  const std::string names = absl::StrJoin(ports, ", ", [](std::string* out, const Port& port) {
    absl::StrAppend(out, "'", port.name, "'");
  });
  return InvalidArgument("--input ", argument, " must be NAME=FILE, and the model's inputs are ",
                         ports.empty() ? "none" : names);
}

}  // namespace

absl::StatusOr<ModelSession> ModelSession::Open(const CommonFlags& common,
                                                const ModelFlags& flags) {
  TESSERA_ASSIGN_OR_RETURN(Context context, OpenContext(common));
  ModelSession session(std::move(context));
  if (!common.tuning.empty()) {
    TESSERA_ASSIGN_OR_RETURN(TuningTable table, LoadTuning(common.tuning));
    session.tuning_ = std::make_shared<const TuningTable>(std::move(table));
  }
  session.options_ = {.f16 = flags.f16,
                      .compile = {.optimize = !flags.no_optimize, .tuning = session.tuning_.get()}};
  return session;
}

absl::StatusOr<graph::Model> ModelSession::Load(const std::string& path) const {
  return graph::Model::Load(context_, path, options_);
}

absl::StatusOr<std::vector<InputFile>> MatchInputs(const std::vector<std::string>& arguments,
                                                   const std::vector<Port>& ports) {
  std::vector<InputFile> files;
  for (const std::string& argument : arguments) {
    TESSERA_ASSIGN_OR_RETURN(InputFile file, MatchInput(argument, ports));
    if (std::ranges::any_of(
            files, [&](const InputFile& other) { return other.port.name == file.port.name; })) {
      return InvalidArgument("--input gives '", file.port.name, "' twice");
    }
    files.push_back(std::move(file));
  }
  return files;
}

absl::StatusOr<HostTensors> ReadInputs(const std::vector<InputFile>& files) {
  HostTensors inputs;
  for (const auto& [port, path] : files) {
    absl::StatusOr<HostTensor> tensor = ReadTensorFile(path, port.dtype);
    TESSERA_RETURN_IF_ERROR(WithContext(absl::StrCat("input '", port.name, "'"), tensor.status()));
    inputs[port.name] = *std::move(tensor);
  }
  return inputs;
}

void PrintStepWarnings(const graph::Executable& executable) {
  std::set<std::string> seen;
  for (const auto& step : executable.steps()) {
    for (const std::string& warning : step.plan.warnings()) {
      if (seen.insert(warning).second) PrintWarnings({warning});
    }
  }
}

std::string TypeAndShape(const HostTensor& tensor) {
  return absl::StrCat(NameOf(tensor.dtype()), " ", FormatDims(tensor.shape()));
}

}  // namespace tessera
