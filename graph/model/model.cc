#include "graph/model/model.h"

#include <mutex>
#include <set>

#include "core/status.h"
#include "graph/import/onnx/import.h"
#include "graph/model/device_backend.h"
#include "graph/model/model_internals.h"
#include "graph/model/port_checks.h"
#include "graph/model/runner_pool.h"
#include "graph/model/specializations.h"

namespace tessera::graph {
namespace {

// They point to the caller's tensors, without a copy.
RunValues ValuesOf(const HostTensors& tensors) {
  RunValues values;
  for (const auto& [name, tensor] : tensors)
    values[name].host = SharedTensor(SharedTensor(), &tensor);
  return values;
}

ModelPorts PortsOf(const onnx::Model& source) {
  ModelPorts ports = {source.inputs, source.optional_inputs, source.input_order, source.outputs};
  const std::set<std::string> type_only = onnx::TypeOnlyInputs(source);
  for (Port& port : ports.inputs) {
    if (type_only.contains(port.name)) port.shape.reset();
  }
  return ports;
}

}  // namespace

struct Model::State {
  State(const Context& given_context, const ModelOptions& given_options, const onnx::Model& source,
        Program given_program)
      : context(given_context),
        options(given_options),
        ports(PortsOf(source)),
        data_files(source.data_files),
        program(std::move(given_program)),
        specializations(context, options.compile, options.cached_executables),
        runners(specializations.compiler()) {}

  static absl::StatusOr<Model> Load(const Context& context, absl::StatusOr<onnx::Model> read,
                                    const ModelOptions& options) {
    if (options.cached_executables < 1)
      return InvalidArgument("cached_executables is ", options.cached_executables,
                             ", but must be at least 1");
    TESSERA_RETURN_IF_ERROR(read.status());
    const auto source = std::make_shared<const onnx::Model>(*std::move(read));
    TESSERA_ASSIGN_OR_RETURN(Program program, onnx::MakeProgram(source));
    return Model(std::make_shared<State>(context, options, *source, std::move(program)));
  }

  absl::StatusOr<RunValues> Checked(RunValues inputs) const {
    TESSERA_RETURN_IF_ERROR(ports.CheckInputs(context, inputs));
    return inputs;
  }

  // The segment that Prepare and Run share, if the model has just one.
  const Segment& Whole() const {
    const Segment* only = OnlySegment(program);
    return only != nullptr ? *only : program.whole;
  }

  Context context;
  ModelOptions options;
  ModelPorts ports;
  std::set<std::string> data_files;
  Program program;
  Specializations specializations;
  RunnerPool runners;
};

absl::StatusOr<Model> Model::Load(const Context& context, const std::string& path,
                                  const ModelOptions& options) {
  return State::Load(context, onnx::ReadModel(path, onnx::CheckSupported), options);
}

absl::StatusOr<Model> Model::LoadBytes(const Context& context, std::span<const std::byte> bytes,
                                       const ModelOptions& options) {
  return State::Load(context, onnx::ReadModelBytes(bytes, onnx::CheckSupported), options);
}

const std::vector<Port>& Model::inputs() const { return state_->ports.inputs; }
const std::vector<Port>& Model::optional_inputs() const { return state_->ports.optional_inputs; }
const std::vector<Port>& Model::outputs() const { return state_->ports.outputs; }

absl::StatusOr<std::shared_ptr<const Executable>> Model::Prepare(const HostTensors& inputs) {
  TESSERA_ASSIGN_OR_RETURN(const RunValues values, state_->Checked(ValuesOf(inputs)));
  TESSERA_ASSIGN_OR_RETURN(const auto entry, state_->specializations.Get(state_->Whole(), values));
  const std::lock_guard lock(*entry->mutex);
  if (entry->prepared == nullptr) {
    // The caller may run it at any time, so it shares no memory but the weights.
    TESSERA_ASSIGN_OR_RETURN(Executable executable,
                             Executable::WithOwnMemory(state_->context, entry->specialization));
    entry->prepared = std::make_shared<const Executable>(std::move(executable));
  }
  TESSERA_RETURN_IF_ERROR(UploadInputs(*entry->prepared, values));
  return entry->prepared;
}

absl::StatusOr<HostTensors> Model::Run(const HostTensors& inputs, const RunOptions& options) {
  return ModelInternals::Run(*this, inputs, nullptr, options);
}

absl::StatusOr<Tensors> Model::RunOnDevice(const Tensors& inputs, const Tensors& outputs,
                                           const RunOptions& options) {
  const Context& context = options.context.has_value() ? *options.context : state_->context;
  if (context.get() != state_->context.get() || context.device() != state_->context.device())
    return InvalidArgument("the run's queue belongs to another context or device than the model");
  RunValues values;
  for (const auto& [name, tensor] : inputs) values[name].device = tensor;
  TESSERA_RETURN_IF_ERROR(state_->ports.CheckInputs(context, values));
  TESSERA_RETURN_IF_ERROR(state_->ports.CheckOutputs(context, outputs));
  const RunnerPool::Lease runner = state_->runners.On(context);
  return DeviceBackend(state_->specializations, *runner, nullptr, options.cancelled)
      .RunToDevice(state_->program, values, outputs);
}

absl::StatusOr<HostTensors> ModelInternals::Run(const Model& model, const HostTensors& inputs,
                                                const Observer& observer,
                                                const RunOptions& options) {
  Model::State& state = *model.state_;
  TESSERA_ASSIGN_OR_RETURN(const RunValues values, state.Checked(ValuesOf(inputs)));
  TESSERA_ASSIGN_OR_RETURN(const RunnerPool::Lease runner, state.runners.Any());
  return DeviceBackend(state.specializations, *runner, observer, options.cancelled)
      .RunToHost(state.program, values);
}

absl::StatusOr<Graph> ModelInternals::Import(const Model& model, const HostTensors& inputs,
                                             const Evaluator& evaluator) {
  const Model::State& state = *model.state_;
  TESSERA_ASSIGN_OR_RETURN(const RunValues values, state.Checked(ValuesOf(inputs)));
  return state.specializations.Import(state.Whole(), values, evaluator);
}

const Program& ModelInternals::ProgramOf(const Model& model) { return model.state_->program; }

const ModelOptions& ModelInternals::Options(const Model& model) { return model.state_->options; }

const std::vector<std::string>& ModelInternals::InputOrder(const Model& model) {
  return model.state_->ports.input_order;
}

const std::set<std::string>& ModelInternals::DataFiles(const Model& model) {
  return model.state_->data_files;
}

}  // namespace tessera::graph
