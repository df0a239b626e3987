// `tessera check` runs ONNX test directories: model.onnx, beside
// test_data_set_N/{input,output}_K.pb.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/status.h"
#include "graph/import/onnx/reader/model.h"
#include "graph/model/model_internals.h"
#include "nlohmann/json.hpp"
#include "tools/commands/commands.h"
#include "tools/commands/shared/case_session.h"
#include "tools/commands/shared/model_session.h"
#include "tools/io/console.h"
#include "tools/io/files.h"

namespace tessera {
namespace {

using graph::Port;
using Path = std::filesystem::path;

// The defaults are those of ONNX's own test runner.
struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-7;
  // It allows bf16 at least two of its steps: see assert_similar_outputs in
  // onnx/backend/test/runner. The specification does not say how Cast rounds to bf16.
  double least_for_bf16 = 0x1p-6;

  double RelativeFor(DataType type) const {
    return type == DataType::kBF16 ? std::max(relative, least_for_bf16) : relative;
  }
};

bool Exists(const Path& path) {
  std::error_code error;
  return std::filesystem::exists(path, error);
}

absl::StatusOr<std::vector<Path>> Subdirectories(const Path& directory,
                                                 absl::string_view prefix = "") {
  std::error_code error;
  std::vector<Path> found;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    std::error_code dangling;
    if (entry.is_directory(dangling) && absl::StartsWith(entry.path().filename().string(), prefix))
      found.push_back(entry.path());
  }
  if (error) return InvalidArgument(directory.string(), ": ", error.message());
  std::ranges::sort(found);
  return found;
}

// Either part is enough, so that a test which has lost the other is reported.
bool IsTest(const Path& directory) {
  return Exists(directory / "model.onnx") || Exists(directory / "test_data_set_0");
}

absl::StatusOr<std::vector<Path>> FindTests(const Path& directory) {
  if (IsTest(directory)) return std::vector{directory};
  TESSERA_ASSIGN_OR_RETURN(std::vector<Path> tests, Subdirectories(directory));
  std::erase_if(tests, [](const Path& path) { return !IsTest(path); });
  if (tests.empty())
    return InvalidArgument(directory.string(),
                           ": there is no model.onnx in it, or in a directory directly in it");
  return tests;
}

absl::StatusOr<Tolerance> ReadTolerance(const Path& test) {
  Tolerance tolerance;
  const std::string path = test / "data.json";
  if (!Exists(path)) return tolerance;
  const absl::StatusOr<std::string> text = ReadText(path);
  TESSERA_RETURN_IF_ERROR(WithContext(path, text.status()));
  try {
    const nlohmann::json json = nlohmann::json::parse(*text);
    return Tolerance{json.value("rtol", tolerance.relative),
                     json.value("atol", tolerance.absolute)};
  } catch (const nlohmann::json::exception& error) {
    return InvalidArgument(path, ": ", error.what());
  }
}

std::string NumberedFile(const Path& set, const char* prefix, size_t number) {
  return set / absl::StrCat(prefix, "_", number, ".pb");
}

// The files PREFIX_0.pb and so on follow the order of the ports.
absl::StatusOr<HostTensors> ReadNumbered(const Path& set, const char* prefix,
                                         const std::vector<Port>& ports) {
  if (const std::string extra = NumberedFile(set, prefix, ports.size()); Exists(extra))
    return InvalidArgument(extra, ": the model has only ", ports.size(), " ", prefix, "(s)");
  HostTensors tensors;
  for (size_t i = 0; i < ports.size(); ++i) {
    TESSERA_ASSIGN_OR_RETURN(tensors[ports[i].name],
                             ReadTensorFile(NumberedFile(set, prefix, i), ports[i].dtype));
  }
  return tensors;
}

// The ports that a set's input files fill, in their order. A set with more files than the model
// needs overrides initializers. The tensors' names tell which, or else it is the first ones.
absl::StatusOr<std::vector<Port>> FilledPorts(const graph::Model& model, const Path& set) {
  const size_t required = model.inputs().size();
  size_t files = required;
  while (files < required + model.optional_inputs().size() &&
         Exists(NumberedFile(set, "input", files)))
    ++files;
  if (files == required) return model.inputs();
  std::map<std::string, Port> unfilled;
  for (const Port& port : model.inputs()) unfilled[port.name] = port;
  for (const Port& port : model.optional_inputs()) unfilled[port.name] = port;
  std::vector<Port> by_order;
  size_t overrides = files - required;
  for (const std::string& name : graph::ModelInternals::InputOrder(model)) {
    const bool optional = std::ranges::count(model.inputs(), name, &Port::name) == 0;
    if (optional && overrides == 0) continue;
    overrides -= optional ? 1 : 0;
    by_order.push_back(unfilled.at(name));
  }
  std::vector<Port> by_name;
  for (size_t i = 0; i < files; ++i) {
    TESSERA_ASSIGN_OR_RETURN(const std::string name,
                             graph::onnx::ReadTensorName(NumberedFile(set, "input", i)));
    const auto port = unfilled.extract(name);
    if (!port) return by_order;
    by_name.push_back(port.mapped());
  }
  return by_name;
}

bool Matches(const HostTensor& actual, const HostTensor& expected, int64_t index,
             const Tolerance& tolerance) {
  if (!IsFloat(expected.dtype())) {
    // A double cannot tell all 64-bit integers apart.
    const int size = SizeOf(expected.dtype());
    return std::ranges::equal(actual.bytes().subspan(index * size, size),
                              expected.bytes().subspan(index * size, size));
  }
  const double got = actual.Get(index);
  const double want = expected.Get(index);
  if (!std::isfinite(want)) return got == want || (std::isnan(got) && std::isnan(want));
  return std::abs(got - want) <=
         tolerance.absolute + tolerance.RelativeFor(expected.dtype()) * std::abs(want);
}

absl::Status Compare(const HostTensor& actual, const HostTensor& expected,
                     const Tolerance& tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return absl::InternalError(
        absl::StrCat("it is ", TypeAndShape(actual), ", but should be ", TypeAndShape(expected)));
  }
  const int64_t elements = expected.elements();
  int64_t wrong = 0;
  int64_t first = 0;
  for (int64_t i = 0; i < elements; ++i) {
    if (!Matches(actual, expected, i, tolerance) && wrong++ == 0) first = i;
  }
  if (wrong == 0) return absl::OkStatus();
  return absl::InternalError(
      absl::StrFormat("%d of %d elements differ; element %d is %.9g, but should be %.9g", wrong,
                      elements, first, actual.Get(first), expected.Get(first)));
}

absl::Status CheckDataSet(const ModelSession& session, graph::Model& model, const Path& set,
                          const Tolerance& tolerance) {
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Port> filled, FilledPorts(model, set));
  TESSERA_ASSIGN_OR_RETURN(const HostTensors inputs, ReadNumbered(set, "input", filled));
  TESSERA_ASSIGN_OR_RETURN(const HostTensors actual, session.Run(model, inputs));
  TESSERA_ASSIGN_OR_RETURN(const HostTensors expected,
                           ReadNumbered(set, "output", model.outputs()));
  for (const auto& [name, tensor] : expected) {
    TESSERA_RETURN_IF_ERROR(
        WithContext(absl::StrCat(set.filename().string(), ": output '", name, "'"),
                    Compare(actual.at(name), tensor, tolerance)));
  }
  return absl::OkStatus();
}

absl::Status CheckTest(const ModelSession& session, const Path& test, const CheckFlags& flags) {
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Path> sets, Subdirectories(test, "test_data_set_"));
  if (sets.empty()) return InvalidArgument("it has no test_data_set_N directory");
  TESSERA_ASSIGN_OR_RETURN(const Tolerance own, ReadTolerance(test));
  const Tolerance tolerance = {flags.rtol.value_or(own.relative), flags.atol.value_or(own.absolute),
                               flags.rtol.value_or(own.least_for_bf16)};
  TESSERA_ASSIGN_OR_RETURN(graph::Model model, session.Load(test / "model.onnx"));
  absl::Status skip;  // It must not hide a later set's failure.
  for (const Path& set : sets) {
    absl::Status status = CheckDataSet(session, model, set, tolerance);
    if (!status.ok() && !absl::IsUnimplemented(status)) return status;
    skip.Update(status);
  }
  return skip;
}

}  // namespace

absl::StatusOr<ExitStatus> RunCheck(const CommonFlags& common, const CheckFlags& flags) {
  ShareKernelsAmongGroupSizes();
  std::vector<Path> tests;
  for (const std::string& directory : flags.directories) {
    TESSERA_ASSIGN_OR_RETURN(const std::vector<Path> found, FindTests(directory));
    tests.insert(tests.end(), found.begin(), found.end());
  }
  TESSERA_ASSIGN_OR_RETURN(const ModelSession session, ModelSession::Open(common));

  int passed = 0;
  int wrong = 0;
  int refused = 0;
  int skipped = 0;
  ProgressLine progress_line = session.ShowProgress("Checking");
  const Shard& shard = flags.shard;
  // Neighbours by name share programs, so a shard is a run of them.
  const size_t begin = tests.size() * shard.index / shard.count;
  const size_t end = tests.size() * (shard.index + 1) / shard.count;
  for (size_t i = begin; i < end; ++i) {
    progress_line.Set(absl::StrCat("Checking ", i - begin + 1, "/", end - begin, " ",
                                   tests[i].filename().string()));
    const absl::Status status = CheckTest(session, tests[i], flags);
    if (status.ok()) {
      ++passed;
    } else if (absl::IsUnimplemented(status)) {
      ++skipped;
      Print(absl::StrCat("skipped: ", tests[i].string(), ": ", status.message()));
    } else {
      ++(absl::IsInvalidArgument(status) || absl::IsNotFound(status) ? refused : wrong);
      Print(absl::StrCat("FAILED: ", tests[i].string(), ": ", status.message()));
    }
  }
  if (passed + wrong + refused == 0) PrintError("nothing was checked, which is an error");
  Print(absl::StrCat(passed, " passed, ", wrong + refused, " failed, ", skipped, " skipped"));
  if (wrong > 0) return ExitStatus::kMismatch;
  return passed > 0 && refused == 0 ? ExitStatus::kSuccess : ExitStatus::kBadInput;
}

}  // namespace tessera
