#include "conformance/fuzz/targets.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "cl/plan/tuning_table.h"
#include "conformance/sweep/resolve.h"
#include "conformance/sweep/sweep_line.h"
#include "core/npy.h"
#include "core/ops/case_line.h"
#include "core/ops/known_operators.h"
#include "core/status.h"
#include "graph/import/onnx/import.h"
#include "graph/passes/passes.h"
#include "reference/reference.h"

namespace tessera::fuzz {
namespace {

namespace onnx = graph::onnx;

constexpr int64_t kMostElements = 256;
constexpr int64_t kSymbolicSize = 2;

absl::Status Broken(absl::string_view promise, absl::string_view detail) {
  return absl::InternalError(absl::StrCat(promise, ": ", detail));
}

absl::StatusOr<bool> Refused(const absl::Status& status) {
  const bool blames_input = absl::IsInvalidArgument(status) || absl::IsUnimplemented(status);
  if (blames_input && !status.message().empty()) return false;
  return Broken("the refusal does not blame the input", status.ToString());
}

absl::StatusOr<onnx::Model> ReadFromMemory(absl::string_view bytes) {
  const int file = memfd_create("model", MFD_CLOEXEC);
  const absl::Cleanup closer = [&] { close(file); };
  if (write(file, bytes.data(), bytes.size()) != std::ssize(bytes))
    return Broken("cannot write the model", std::to_string(errno));
  return onnx::ReadModel(absl::StrCat("/proc/self/fd/", file), onnx::CheckSupported);
}

absl::Status CheckSmall(const TensorInfo& info) {
  int64_t places = 1;
  for (const int64_t size : info.shape) {
    places *= std::clamp<int64_t>(size, 1, kMostElements + 1);
    if (places > kMostElements) return Unimplemented("too large to evaluate while fuzzing");
  }
  return absl::OkStatus();
}

absl::StatusOr<HostTensors> EvaluateIfSmall(const Problem& problem, const HostTensors& inputs) {
  for (const auto& [slot, info] : problem.tensors()) TESSERA_RETURN_IF_ERROR(CheckSmall(info));
  return reference::Run(problem, inputs);
}

absl::StatusOr<graph::Graph> ReadAndImport(absl::string_view bytes) {
  TESSERA_ASSIGN_OR_RETURN(const onnx::Model model, ReadFromMemory(bytes));
  const std::set<std::string> deciding = onnx::StaticInputs(model);
  TensorInfos infos;
  HostTensors data;
  for (const graph::Port& port : model.inputs) {
    Dims shape;
    for (const graph::Dimension& dimension :
         port.shape.value_or(std::vector<graph::Dimension>(1))) {
      shape.push_back(dimension.size < 0 ? kSymbolicSize : dimension.size);
    }
    const TensorInfo& info = infos[port.name] = TensorInfo(port.dtype, shape);
    if (!deciding.contains(port.name)) continue;
    TESSERA_RETURN_IF_ERROR(CheckSmall(info));
    data[port.name] = HostTensor(port.dtype, shape, std::vector<double>(info.elements(), 1));
  }
  return onnx::Import(model, infos, data, EvaluateIfSmall);
}

}  // namespace

absl::StatusOr<bool> CaseLine(absl::string_view input) {
  static const std::vector<Operator> kOperators = KnownOperators();
  const absl::StatusOr<Case> first = ParseCase(input, kOperators);
  if (!first.ok()) return Refused(first.status());
  const std::string line = FormatCase(*first);
  const absl::StatusOr<Case> second = ParseCase(line, kOperators);
  if (!second.ok()) return Broken(line, second.status().message());
  if (second->problem.tensors() != first->problem.tensors() || second->variant != first->variant ||
      FormatCase(*second) != line) {
    return Broken("the canonical line names another case", line);
  }
  return true;
}

absl::StatusOr<bool> SweepFile(absl::string_view input) {
  const auto lines = conformance::ParseSweep(input, "input", KnownOperators());
  if (!lines.ok()) return Refused(lines.status());
  for (const conformance::SweepLine& line : *lines) {
    for (const int half : {0, 1, 2}) {
      const auto pick = [&](size_t axis) { return (line.axes()[axis].size - 1) * half / 2; };
      const auto resolved = conformance::Resolve(line.op(), line.Words(pick));
      if (conformance::IsIllegal(resolved.status())) continue;
      if (!resolved.ok()) return Refused(resolved.status());
      const std::string text = FormatCase(resolved->value);
      TESSERA_ASSIGN_OR_RETURN(const bool is_case, CaseLine(text));
      if (!is_case) return Broken("a listed line is refused", text);
    }
  }
  return true;
}

absl::StatusOr<bool> TuningFile(absl::string_view input) {
  const absl::StatusOr<TuningTable> first = TuningTable::Parse(input);
  if (!first.ok()) return Refused(first.status());
  const std::string text = first->Format();
  const absl::StatusOr<TuningTable> second = TuningTable::Parse(text);
  if (!second.ok()) return Broken(text, second.status().message());
  if (second->entries() != first->entries()) return Broken("saving changed the entries", text);
  return true;
}

absl::StatusOr<bool> Npy(absl::string_view input) {
  using enum DataType;
  bool accepted = false;
  for (const DataType type : {kF32, kF16, kBF16, kS8, kU16, kS64, kU64, kBool}) {
    const absl::StatusOr<HostTensor> first = ParseNpy(input, type);
    if (!first.ok()) {
      TESSERA_RETURN_IF_ERROR(Refused(first.status()).status());
      continue;
    }
    accepted = true;
    const std::string file = FormatNpy(*first);
    const absl::StatusOr<HostTensor> second = ParseNpy(file, type);
    if (!second.ok()) return Broken("its own file is refused", second.status().message());
    if (second->shape() != first->shape() || FormatNpy(*second) != file)
      return Broken("writing changed the tensor", NameOf(type));
  }
  return accepted;
}

absl::StatusOr<graph::Graph> OnnxModelInHalves(absl::string_view input) {
  TESSERA_ASSIGN_OR_RETURN(const graph::Graph given, ReadAndImport(input));
  absl::StatusOr<graph::Graph> halved = graph::ComputeInF16(given);
  if (!halved.ok()) return Broken("a valid graph has no f16 form", halved.status().message());
  if (halved->InfosOf(halved->inputs()) != given.InfosOf(given.inputs()) ||
      halved->InfosOf(halved->outputs()) != given.InfosOf(given.outputs())) {
    return Broken("converting to f16 changed the graph", "its inputs or outputs differ");
  }
  return halved;
}

absl::StatusOr<bool> OnnxModel(absl::string_view input) {
  const absl::Status status = OnnxModelInHalves(input).status();
  return status.ok() ? true : Refused(status);
}

}  // namespace tessera::fuzz
