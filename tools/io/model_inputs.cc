#include "tools/io/model_inputs.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/import/onnx/import.h"
#include "tools/io/console.h"
#include "tools/io/files.h"

namespace tessera {
namespace {

using graph::Dimension;
using graph::Port;
using Sizes = std::map<std::string, int64_t>;  // By symbol.

absl::StatusOr<InputFile> MatchInput(const std::string& argument, const std::vector<Port>& ports,
                                     size_t required) {
  // Names and paths may both hold '=', so the longest name that fits is taken.
  const Port* match = nullptr;
  for (const Port& port : ports) {
    if (absl::StartsWith(argument, port.name + "=") &&
        (match == nullptr || port.name.size() > match->name.size()))
      match = &port;
  }
  if (match != nullptr) return InputFile{*match, argument.substr(match->name.size() + 1)};
  std::error_code unreadable;
  if ((required == 1 || ports.size() == 1) &&
      (!absl::StrContains(argument, '=') || std::filesystem::exists(argument, unreadable)))
    return InputFile{ports[0], argument};
  std::vector<std::string> names;
  for (const Port& port : ports) names.push_back(port.name);
  if (names.empty()) return InvalidArgument("--input ", argument, ": the model has no inputs");
  if (const size_t equals = argument.find('='); equals != std::string::npos)
    return UnknownName("input", argument.substr(0, equals), names);
  if (required > 0) names.resize(required);
  return InvalidArgument("--input ", argument, " must be NAME=FILE, and the model's inputs are ",
                         absl::StrJoin(names, ", "));
}

// From --dim, and from the shapes of the inputs that are given.
absl::StatusOr<Sizes> BindSymbols(const std::vector<Port>& ports, const HostTensors& given,
                                  const std::vector<std::string>& arguments) {
  Sizes sizes;
  std::set<std::string> symbols;
  std::set<std::string> ambiguous;  // The given inputs have several sizes for them.
  for (const Port& port : ports) {
    if (!port.shape.has_value()) continue;
    const auto tensor = given.find(port.name);
    for (size_t axis = 0; axis < port.shape->size(); ++axis) {
      const std::string& symbol = (*port.shape)[axis].symbol;
      if (symbol.empty()) continue;
      symbols.insert(symbol);
      if (tensor == given.end() || axis >= tensor->second.shape().size()) continue;
      const int64_t size = tensor->second.shape()[axis];
      if (sizes.emplace(symbol, size).first->second != size) ambiguous.insert(symbol);
    }
  }
  for (const std::string& symbol : ambiguous) sizes.erase(symbol);
  for (const std::string& argument : arguments) {
    const size_t equals = argument.rfind('=');
    int64_t size = 0;
    if (equals == std::string::npos || !absl::SimpleAtoi(argument.substr(equals + 1), &size) ||
        size < 0) {
      return InvalidArgument("--dim is '", argument, "', but must be SYMBOL=N, with N from 0 up");
    }
    const std::string symbol = argument.substr(0, equals);
    if (symbols.empty()) return InvalidArgument("--dim ", argument, ": the model has no symbols");
    TESSERA_RETURN_IF_ERROR(FindName("symbol", symbol, {symbols.begin(), symbols.end()}).status());
    if (const int64_t bound = sizes.emplace(symbol, size).first->second; bound != size) {
      return InvalidArgument("--dim ", argument, ": another flag makes it ", bound);
    }
  }
  return sizes;
}

// What all elements of an integer input must be, if a random 0 or 1 could be an error: 1 for a
// divisor, and 0 for an index that may have only one place to name.
std::optional<double> OnlySafeValue(const graph::onnx::Model& model, const std::string& input) {
  const std::set<std::string> moves = {"Cast",  "Expand",  "Flatten",   "Identity", "Reshape",
                                       "Slice", "Squeeze", "Transpose", "Unsqueeze"};
  std::set<std::string> copies = {input};
  for (const graph::onnx::Node& node : model.nodes) {
    const auto reads = [&](size_t i) {
      return i < node.inputs.size() && copies.contains(node.inputs[i]);
    };
    if (moves.contains(node.type) && reads(0))
      copies.insert(node.outputs.begin(), node.outputs.end());
    if ((node.type == "Div" || node.type == "Mod") && reads(1)) return 1;
    if ((node.type == "TensorScatter" || node.type == "RoiAlign") && reads(2)) return 0;
    if ((node.type.starts_with("Gather") || node.type.starts_with("Scatter")) && reads(1)) {
      const auto table = model.initializers.find(node.inputs[0]);
      if (table == model.initializers.end() || std::ranges::count(table->second->shape(), 1) > 0)
        return 0;
    }
  }
  return std::nullopt;
}

absl::StatusOr<HostTensor> RandomInput(const graph::onnx::Model& model, const Port& port,
                                       const Sizes& sizes, const DeviceInfo& device,
                                       std::mt19937_64& random) {
  if (!port.shape.has_value())
    return InvalidArgument("it has no declared shape; give it with --input");
  Dims shape;
  double bytes = SizeOf(port.dtype);
  for (const Dimension& dimension : *port.shape) {
    if (dimension.size < 0 && !sizes.contains(dimension.symbol)) {
      return InvalidArgument(
          "its axis ", shape.size(), " has no size; give ",
          dimension.symbol.empty() ? "the input with --input" : "--dim " + dimension.symbol + "=N");
    }
    shape.push_back(dimension.size < 0 ? sizes.at(dimension.symbol) : dimension.size);
    bytes *= static_cast<double>(std::max<int64_t>(shape.back(), 1));
  }
  if (bytes > static_cast<double>(device.max_allocation_bytes)) {
    return InvalidArgument("the shape ", FormatDims(shape),
                           " is too large for the device's buffers of ",
                           device.max_allocation_bytes, " bytes");
  }
  HostTensor tensor(port.dtype, shape);
  // Integers round to 0 or 1, which suit indices and masks.
  std::uniform_real_distribution<double> values(IsFloat(port.dtype) ? -1 : 0, 1);
  const std::optional<double> safe = OnlySafeValue(model, port.name);
  for (int64_t i = 0, count = tensor.elements(); i < count; ++i) {
    const double value = values(random);
    tensor.Set(i, IsFloat(port.dtype) ? value : safe.value_or(std::round(value)));
  }
  return tensor;
}

}  // namespace

absl::StatusOr<std::vector<InputFile>> MatchInputs(const std::vector<std::string>& arguments,
                                                   const std::vector<Port>& required,
                                                   const std::vector<Port>& optional) {
  std::vector<Port> ports = required;
  ports.insert(ports.end(), optional.begin(), optional.end());
  std::vector<InputFile> files;
  for (const std::string& argument : arguments) {
    TESSERA_ASSIGN_OR_RETURN(InputFile file, MatchInput(argument, ports, required.size()));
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

absl::StatusOr<HostTensors> MakeInputs(const ModelSources& sources, const DeviceInfo& device,
                                       uint64_t seed, const std::string& json) {
  const ProgressLine progress_line("Reading " + sources.path);
  TESSERA_ASSIGN_OR_RETURN(const graph::onnx::Model model,
                           graph::onnx::ReadModel(sources.path, graph::onnx::CheckSupported));
  TESSERA_ASSIGN_OR_RETURN(const std::vector<InputFile> files,
                           MatchInputs(sources.inputs, model.inputs, model.optional_inputs));
  for (const InputFile& file : files)
    TESSERA_RETURN_IF_ERROR(CheckDistinctFrom("--json", json, {file.path}));
  TESSERA_RETURN_IF_ERROR(
      CheckDistinctFrom("--json", json, {model.data_files.begin(), model.data_files.end()}));
  TESSERA_ASSIGN_OR_RETURN(HostTensors inputs, ReadInputs(files));
  TESSERA_ASSIGN_OR_RETURN(const Sizes sizes, BindSymbols(model.inputs, inputs, sources.dims));
  const std::set<std::string> deciding = graph::onnx::StaticInputs(model);
  std::mt19937_64 random(seed);
  for (const Port& port : model.inputs) {
    if (inputs.contains(port.name)) continue;
    absl::StatusOr<HostTensor> tensor =
        deciding.contains(port.name)
            ? InvalidArgument(
                  "its values decide the graph, so they cannot be random; give it with --input")
            : RandomInput(model, port, sizes, device, random);
    TESSERA_RETURN_IF_ERROR(WithContext(absl::StrCat("input '", port.name, "'"), tensor.status()));
    inputs[port.name] = *std::move(tensor);
  }
  return inputs;
}

}  // namespace tessera
