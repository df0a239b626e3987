// `tessera bench MODEL.onnx` times whole inferences on the host's clock, with the inputs already on
// the device.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "graph/onnx/import.h"
#include "tools/bench_json.h"
#include "tools/commands.h"
#include "tools/console.h"
#include "tools/model_session.h"
#include "tools/output_paths.h"

namespace tessera {
namespace {

using graph::onnx::Dimension;
using graph::onnx::Port;
using Sizes = std::map<std::string, int64_t>;  // By symbol.

constexpr size_t kMinSamples = 5;
constexpr size_t kMaxSamples = 10000;

absl::Status RefuseCaseFlags(const CommonFlags& common, const BenchFlags& flags) {
  const CaseFlags& cases = common.cases;
  if (cases.words.size() != 1 || !cases.files.empty() || !cases.workloads.empty()) {
    return InvalidArgument("give one model, with no cases or workloads beside it");
  }
  if (!common.variants.empty() || common.all_variants || cases.max_gflop.has_value() ||
      !flags.filter.empty() || flags.per_kernel || flags.runs > 0) {
    return InvalidArgument(
        "--variant, --all-variants, --max-gflop, --filter, --runs and --per-kernel are for cases; "
        "`tessera run --profile` times a model's kernels");
  }
  for (const std::string& dtype : cases.dtypes) {
    if (dtype != "f32" && dtype != "f16")
      return InvalidArgument("--dtype is '", dtype, "', but a model runs in f32 or f16");
  }
  return absl::OkStatus();
}

// From --dim, and from the shapes of the inputs that are given.
absl::StatusOr<Sizes> BindSymbols(const std::vector<Port>& ports, const HostTensors& given,
                                  const std::vector<std::string>& arguments) {
  Sizes sizes;
  std::set<std::string> symbols;
  for (const Port& port : ports) {
    if (!port.shape.has_value()) continue;
    const auto tensor = given.find(port.name);
    for (size_t axis = 0; axis < port.shape->size(); ++axis) {
      const std::string& symbol = (*port.shape)[axis].symbol;
      if (symbol.empty()) continue;
      symbols.insert(symbol);
      if (tensor != given.end() && axis < tensor->second.shape().size())
        sizes[symbol] = tensor->second.shape()[axis];
    }
  }
  for (const std::string& argument : arguments) {
    const size_t equals = argument.rfind('=');
    int64_t size = 0;
    if (equals == std::string::npos || !absl::SimpleAtoi(argument.substr(equals + 1), &size) ||
        size < 1) {
      return InvalidArgument("--dim is '", argument, "', but must be SYMBOL=N, with N positive");
    }
    const std::string symbol = argument.substr(0, equals);
    if (!symbols.contains(symbol))
      return InvalidArgument("--dim ", argument, ": the model's symbols are ",
                             symbols.empty() ? "none" : absl::StrJoin(symbols, ", "));
    if (const int64_t bound = sizes.emplace(symbol, size).first->second; bound != size) {
      return InvalidArgument("--dim ", argument, ": another flag makes it ", bound);
    }
  }
  return sizes;
}

absl::StatusOr<HostTensor> RandomInput(const Port& port, const Sizes& sizes,
                                       const DeviceInfo& device, std::mt19937& random) {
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
  for (int64_t i = 0, count = tensor.elements(); i < count; ++i) {
    const double value = values(random);
    tensor.Set(i, IsFloat(port.dtype) ? value : std::round(value));
  }
  return tensor;
}

absl::StatusOr<HostTensors> MakeInputs(const std::string& path, const ModelFlags& model_flags,
                                       const BenchFlags& flags, const DeviceInfo& device) {
  TESSERA_ASSIGN_OR_RETURN(const graph::onnx::Model model, graph::onnx::ReadModel(path));
  TESSERA_RETURN_IF_ERROR(graph::onnx::CheckSupported(model));
  TESSERA_ASSIGN_OR_RETURN(const std::vector<InputFile> files,
                           MatchInputs(model_flags.inputs, model.inputs));
  if (!flags.json.empty() &&
      (SameFile(flags.json, path) || std::ranges::any_of(files, [&](const InputFile& file) {
         return SameFile(flags.json, file.path);
       }))) {
    return InvalidArgument("--json would overwrite ", flags.json);
  }
  TESSERA_ASSIGN_OR_RETURN(HostTensors inputs, ReadInputs(files));
  TESSERA_ASSIGN_OR_RETURN(const Sizes sizes, BindSymbols(model.inputs, inputs, flags.dims));
  const std::set<std::string> deciding = graph::onnx::DecidingInputs(model);
  std::mt19937 random;
  for (const Port& port : model.inputs) {
    if (inputs.contains(port.name)) continue;
    absl::StatusOr<HostTensor> tensor =
        deciding.contains(port.name)
            ? InvalidArgument(
                  "its values decide the graph, so they cannot be random; give it with --input")
            : RandomInput(port, sizes, device, random);
    TESSERA_RETURN_IF_ERROR(WithContext(absl::StrCat("input '", port.name, "'"), tensor.status()));
    inputs[port.name] = *std::move(tensor);
  }
  return inputs;
}

// The sorted times of at least `least` inferences, and of as many more as fit `seconds`.
absl::StatusOr<std::vector<double>> Sample(const graph::Executable& executable, size_t least,
                                           double seconds) {
  std::vector<double> samples_us;
  for (double total_us = 0;
       samples_us.size() < least || (total_us < seconds * 1e6 && samples_us.size() < kMaxSamples);
       total_us += samples_us.back()) {
    const auto start = std::chrono::steady_clock::now();
    Event done;
    TESSERA_RETURN_IF_ERROR(executable.Run(&done));
    TESSERA_RETURN_IF_ERROR(done.Wait());
    samples_us.push_back(
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
            .count());
  }
  std::ranges::sort(samples_us);
  return samples_us;
}

absl::StatusOr<ModelMeasurement> Measure(const ModelSession& session, const std::string& path,
                                         const HostTensors& inputs, const BenchFlags& flags) {
  TESSERA_ASSIGN_OR_RETURN(graph::Model model, session.Load(path));
  TESSERA_ASSIGN_OR_RETURN(const auto executable, model.Prepare(inputs));
  const double seconds = flags.samples > 0 ? 0 : flags.seconds.value_or(1);
  TESSERA_RETURN_IF_ERROR(Sample(*executable, 2, seconds / 5).status());  // The warm-up.
  TESSERA_ASSIGN_OR_RETURN(
      const std::vector<double> us,
      Sample(*executable, flags.samples > 0 ? flags.samples : kMinSamples, seconds));
  ModelMeasurement measurement = {.name = path,
                                  .median_us = us[us.size() / 2],
                                  .min_us = us.front(),
                                  .spread_us = us[us.size() * 3 / 4] - us[us.size() / 4],
                                  .samples = std::ssize(us),
                                  .activation_bytes = executable->activation_bytes(),
                                  .live_bytes = executable->live_bytes()};
  for (const auto& step : executable->steps())
    measurement.kernel_count += std::ssize(step.binding.kernels());
  for (const auto& [name, tensor] : inputs) measurement.inputs[name] = tensor.shape();
  return measurement;
}

}  // namespace

absl::StatusOr<ExitStatus> RunModelBench(const CommonFlags& common, ModelFlags model_flags,
                                         const BenchFlags& flags) {
  TESSERA_RETURN_IF_ERROR(RefuseCaseFlags(common, flags));
  const std::string& path = common.cases.words.front();
  std::vector<ModelMeasurement> measurements;
  for (const std::string& dtype :
       common.cases.dtypes.empty() ? std::vector<std::string>{"f32"} : common.cases.dtypes) {
    model_flags.f16 = dtype == "f16";
    TESSERA_ASSIGN_OR_RETURN(const ModelSession session, ModelSession::Open(common, model_flags));
    const DeviceInfo& device = session.context().info();
    TESSERA_ASSIGN_OR_RETURN(const HostTensors inputs,
                             MakeInputs(path, model_flags, flags, device));
    TESSERA_ASSIGN_OR_RETURN(ModelMeasurement m, Measure(session, path, inputs, flags));
    m.dtype = dtype;
    m.optimized = !model_flags.no_optimize;
    if (measurements.empty())
      Print(absl::StrCat(device.name, ", driver ", device.driver_version, ", target ",
                         NameOf(device.target)));
    Print(absl::StrFormat(
        "%s %s: %.2f us per inference (median of %d, minimum %.2f), %d kernels, %d bytes of "
        "activations; not verified",
        path, dtype, m.median_us, m.samples, m.min_us, m.kernel_count, m.activation_bytes));
    measurements.push_back(std::move(m));
    if (!flags.json.empty())
      TESSERA_RETURN_IF_ERROR(WriteBenchJson(measurements, device, flags.json));
  }
  return ExitStatus::kSuccess;
}

}  // namespace tessera
