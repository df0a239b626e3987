#include "graph/model/model.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/compile/device_evaluator.h"
#include "graph/import/onnx/import.h"
#include "graph/model/model_internals.h"
#include "graph/passes/passes.h"

namespace tessera::graph {
namespace {

std::string FormatShape(const std::vector<Dimension>& shape) {
  if (shape.empty()) return FormatDims({});
  return absl::StrJoin(shape, "x", [](std::string* text, const Dimension& dimension) {
    if (dimension.size >= 0) {
      absl::StrAppend(text, dimension.size);
    } else {
      absl::StrAppend(text, dimension.symbol.empty() ? "?" : Quote(dimension.symbol));
    }
  });
}

// Dimensions with one name may differ, as some exporters give every open size the same name.
absl::Status CheckInput(const Port& port, const HostTensor& tensor) {
  const std::string input = absl::StrCat("the input ", Quote(port.name));
  if (tensor.dtype() != port.dtype)
    return InvalidArgument(input, " is ", NameOf(tensor.dtype()), ", but the model takes ",
                           NameOf(port.dtype));
  if (!port.shape) return absl::OkStatus();
  const auto allows = [](const Dimension& dimension, int64_t size) {
    return dimension.size < 0 || dimension.size == size;
  };
  if (!std::ranges::equal(*port.shape, tensor.shape(), allows)) {
    return InvalidArgument(input, " is ", FormatDims(tensor.shape()), ", but the model takes ",
                           FormatShape(*port.shape));
  }
  return absl::OkStatus();
}

absl::Status CheckInputs(const onnx::Model& model, const HostTensors& inputs) {
  for (const auto& [name, tensor] : inputs)
    TESSERA_RETURN_IF_ERROR(FindName("input", name, model.input_order).status());
  for (const Port& port : model.inputs) {
    if (!inputs.contains(port.name))
      return InvalidArgument("the input ", Quote(port.name), " is missing");
    TESSERA_RETURN_IF_ERROR(CheckInput(port, inputs.at(port.name)));
  }
  for (const Port& port : model.optional_inputs) {
    if (inputs.contains(port.name)) TESSERA_RETURN_IF_ERROR(CheckInput(port, inputs.at(port.name)));
  }
  return absl::OkStatus();
}

// The key of the cache: each input's shape, and each static input's data.
using InputsKey = std::map<std::string, std::pair<Dims, std::vector<std::byte>>>;

InputsKey KeyOf(const HostTensors& inputs, const std::set<std::string>& static_inputs) {
  InputsKey key;
  for (const auto& [name, tensor] : inputs) {
    key[name].first = tensor.shape();
    if (static_inputs.contains(name))
      key[name].second.assign(tensor.bytes().begin(), tensor.bytes().end());
  }
  return key;
}

}  // namespace

struct Model::State {
  struct Cached {
    InputsKey key;
    std::shared_ptr<const Executable> executable;
  };

  absl::StatusOr<Graph> Import(const HostTensors& inputs, const Evaluator& evaluator) const {
    TensorInfos infos;
    HostTensors values;
    for (const auto& [name, tensor] : inputs) {
      infos[name] = tensor.info();
      if (static_inputs.contains(name)) values[name] = tensor;
    }
    TESSERA_ASSIGN_OR_RETURN(const Graph graph, onnx::Import(model, infos, values, evaluator));
    return RelaxEarlyCasts(graph);
  }

  absl::StatusOr<Executable> Compile(const HostTensors& inputs) const {
    TESSERA_ASSIGN_OR_RETURN(const Graph graph, Import(inputs, DeviceEvaluator(context)));
    return Executable::Create(context, graph, options.compile);
  }

  absl::StatusOr<std::shared_ptr<const Executable>> FindOrCompile(const HostTensors& inputs) {
    InputsKey key = KeyOf(inputs, static_inputs);
    if (const auto found = std::ranges::find(executables, key, &Cached::key);
        found != executables.end()) {
      executables.splice(executables.begin(), executables, found);
      return found->executable;
    }
    // Compiling waits for the queue, so no run still uses the executable that is dropped.
    TESSERA_ASSIGN_OR_RETURN(Executable executable, Compile(inputs));
    executables.push_front(
        {std::move(key), std::make_shared<const Executable>(std::move(executable))});
    if (std::ssize(executables) > options.cached_executables) executables.pop_back();
    return executables.front().executable;
  }

  absl::StatusOr<std::shared_ptr<const Executable>> Prepare(const HostTensors& inputs) {
    TESSERA_RETURN_IF_ERROR(CheckInputs(model, inputs));
    TESSERA_ASSIGN_OR_RETURN(std::shared_ptr<const Executable> executable, FindOrCompile(inputs));
    for (const auto& [name, tensor] : executable->inputs())
      TESSERA_RETURN_IF_ERROR(tensor.Upload(inputs.at(name)));
    return executable;
  }

  Context context;
  ModelOptions options;
  onnx::Model model;
  std::set<std::string> static_inputs;
  std::list<Cached> executables;  // The most recently used first.
  std::mutex running;             // Guards the executables, and the data in their tensors.
};

absl::StatusOr<Model> Model::Load(const Context& context, const std::string& path,
                                  const ModelOptions& options) {
  if (options.cached_executables < 1)
    return InvalidArgument("cached_executables is ", options.cached_executables,
                           ", but must be at least 1");
  TESSERA_ASSIGN_OR_RETURN(onnx::Model source, onnx::ReadModel(path, onnx::CheckSupported));
  const std::set<std::string> type_only = onnx::TypeOnlyInputs(source);
  for (Port& port : source.inputs) {
    if (type_only.contains(port.name)) port.shape.reset();
  }
  std::set<std::string> static_inputs = onnx::StaticInputs(source);
  return Model(
      std::make_shared<State>(context, options, std::move(source), std::move(static_inputs)));
}

const std::vector<Port>& Model::inputs() const { return state_->model.inputs; }
const std::vector<Port>& Model::optional_inputs() const { return state_->model.optional_inputs; }
const std::vector<Port>& Model::outputs() const { return state_->model.outputs; }

absl::StatusOr<std::shared_ptr<const Executable>> Model::Prepare(const HostTensors& inputs) {
  const std::lock_guard lock(state_->running);
  return state_->Prepare(inputs);
}

absl::StatusOr<Graph> ModelInternals::Import(const Model& model, const HostTensors& inputs,
                                             const Evaluator& evaluator) {
  TESSERA_RETURN_IF_ERROR(CheckInputs(model.state_->model, inputs));
  return model.state_->Import(inputs, evaluator);
}

const ModelOptions& ModelInternals::Options(const Model& model) { return model.state_->options; }

const std::vector<std::string>& ModelInternals::InputOrder(const Model& model) {
  return model.state_->model.input_order;
}

const std::set<std::string>& ModelInternals::DataFiles(const Model& model) {
  return model.state_->model.data_files;
}

absl::StatusOr<HostTensors> Model::Run(const HostTensors& inputs, const RunOptions&) {
  const std::lock_guard lock(state_->running);
  TESSERA_ASSIGN_OR_RETURN(const std::shared_ptr<const Executable> executable,
                           state_->Prepare(inputs));
  return executable->RunAndDownload();
}

}  // namespace tessera::graph
