#include "graph/model/device_backend.h"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "cl/runtime/host_memory.h"
#include "cl/runtime/internals.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::graph {
namespace {

absl::Status CheckOutputFits(const std::string& name, const Tensor& tensor,
                             const TensorInfo& result) {
  const TensorInfo& given = tensor.info();
  if (given.dtype == result.dtype && given.shape == result.shape) return absl::OkStatus();
  return InvalidArgument("the output ", Quote(name), " is ", NameOf(result.dtype), " ",
                         FormatDims(result.shape), ", but the tensor for it is ",
                         NameOf(given.dtype), " ", FormatDims(given.shape));
}

absl::StatusOr<Tensor> AllocateLike(const Context& context, const TensorInfo& info) {
  return Tensor::Allocate(context, TensorInfo(info.dtype, info.shape));
}

}  // namespace

absl::Status UploadInputs(const Executable& executable, const RunValues& inputs) {
  for (const auto& [name, tensor] : executable.inputs())
    TESSERA_RETURN_IF_ERROR(tensor.Upload(*inputs.at(name).host));
  return absl::OkStatus();
}

absl::StatusOr<SharedTensor> DeviceBackend::Read(const RunValue& value) {
  if (value.host != nullptr) return HostTensor::Load(value.host);
  TESSERA_ASSIGN_OR_RETURN(
      HostTensor data, RuntimeInternals::OnQueueOf(runner_.context(), *value.device).Download());
  return std::make_shared<const HostTensor>(std::move(data));
}

absl::StatusOr<RunValue> DeviceBackend::Upload(const RunValue& value) {
  if (value.device.has_value()) return value;
  TESSERA_ASSIGN_OR_RETURN(const SharedTensor data, Read(value));
  TESSERA_ASSIGN_OR_RETURN(Tensor tensor, AllocateLike(runner_.context(), value.info()));
  TESSERA_RETURN_IF_ERROR(RuntimeInternals::UploadWithoutWaiting(tensor, *data));
  return RunValue{value.host, std::move(tensor)};
}

absl::Status DeviceBackend::Wait() { return runner_.context().Finish(); }

absl::Status DeviceBackend::CheckNotCancelled() const {
  return cancelled_ && cancelled_() ? absl::CancelledError("the run was cancelled")
                                    : absl::OkStatus();
}

// An observer may write to a step's tensors, and keep them.
bool DeviceBackend::IsWorthWrapping(std::span<const std::byte> memory) const {
  return !observer_ && std::ssize(memory) >= kLeastBytesInPlace &&
         CanUseInPlace(runner_.context().info(), memory);
}

absl::StatusOr<RunValues> DeviceBackend::InPlace(RunValues inputs) {
  for (auto& [name, value] : inputs) {
    const std::span<const std::byte> memory = value.host->bytes();
    if (!IsWorthWrapping(memory)) continue;
    TESSERA_ASSIGN_OR_RETURN(value.device,
                             Tensor::WrapHost(runner_.context(), memory, value.info()));
    wrapped_ = true;
  }
  return inputs;
}

absl::StatusOr<DeviceBackend::Found> DeviceBackend::Find(const Segment& segment,
                                                         const RunValues& inputs) {
  std::optional<RunValues> read;
  for (const std::string& name : segment.static_inputs) {
    const auto input = inputs.find(name);
    if (input == inputs.end() || input->second.host != nullptr) continue;
    if (!read.has_value()) read = inputs;
    TESSERA_ASSIGN_OR_RETURN(read->at(name).host, Read(input->second));
  }
  Found found;
  TESSERA_ASSIGN_OR_RETURN(found.entry, specializations_.Get(segment, read ? *read : inputs));
  found.specialization = found.entry->specialization;
  met_f16_ |= found.specialization->has_f16();
  if (in_f32_ && found.specialization->has_f16()) {
    TESSERA_ASSIGN_OR_RETURN(found.specialization, found.specialization->InF32());
  }
  return found;
}

absl::StatusOr<const Executable*> DeviceBackend::Enqueue(const Segment& segment, const Found& found,
                                                         const RunValues& inputs,
                                                         const Tensors& outputs) {
  Runner::Launcher launch;
  if (observer_) launch = [&](const Executable& bound) { return observer_(segment, bound); };
  return runner_.Enqueue(found.specialization, found.entry, inputs, outputs, launch);
}

absl::StatusOr<Tensors> DeviceBackend::EnqueueToDevice(const Segment& segment, const Found& found,
                                                       const RunValues& inputs, Tensors outputs) {
  for (const auto& [name, port] : found.specialization->outputs()) {
    if (const auto given = outputs.find(name); given != outputs.end()) {
      TESSERA_RETURN_IF_ERROR(CheckOutputFits(name, given->second, port.info));
      given->second = RuntimeInternals::OnQueueOf(runner_.context(), given->second);
      continue;
    }
    TESSERA_ASSIGN_OR_RETURN(Tensor fresh, AllocateLike(runner_.context(), port.info));
    outputs.emplace(name, std::move(fresh));
  }
  TESSERA_RETURN_IF_ERROR(Enqueue(segment, found, inputs, outputs).status());
  return outputs;
}

absl::StatusOr<RunValues> DeviceBackend::Run(const Segment& segment, const RunValues& inputs) {
  TESSERA_ASSIGN_OR_RETURN(const Found found, Find(segment, inputs));
  RunValues results;
  bool all_known = true;
  for (const auto& [name, port] : found.specialization->outputs()) {
    results[name].host = port.known;
    all_known &= port.known != nullptr;
  }
  if (all_known) return results;
  TESSERA_ASSIGN_OR_RETURN(Tensors outputs, EnqueueToDevice(segment, found, inputs, {}));
  for (auto& [name, tensor] : outputs) results[name].device = std::move(tensor);
  return results;
}

absl::StatusOr<HostTensors> DeviceBackend::RunSegmentAndWait(const Segment& segment,
                                                             const RunValues& inputs) {
  TESSERA_RETURN_IF_ERROR(CheckNotCancelled());
  TESSERA_ASSIGN_OR_RETURN(const Found found, Find(segment, inputs));
  if (const std::lock_guard lock(*found.entry->mutex);
      found.entry->prepared != nullptr && !observer_ && !in_f32_) {
    TESSERA_RETURN_IF_ERROR(UploadInputs(*found.entry->prepared, inputs));
    return found.entry->prepared->RunAndDownload();
  }
  Tensors in_place;
  for (const auto& [name, port] : found.specialization->outputs()) {
    if (!SharesHostMemory(runner_.context().info()) || port.info.span_bytes() < kLeastBytesInPlace)
      continue;
    HostTensor& result = written_.try_emplace(name, port.info.dtype, port.info.shape).first->second;
    if (!IsWorthWrapping(result.bytes())) continue;
    TESSERA_ASSIGN_OR_RETURN(Tensor tensor,
                             Tensor::WrapHost(runner_.context(), result.bytes(), result.info()));
    in_place.emplace(name, std::move(tensor));
    wrapped_ = true;
  }
  TESSERA_ASSIGN_OR_RETURN(const Executable* executable, Enqueue(segment, found, inputs, in_place));
  if (written_.empty()) return executable->Download();
  for (const auto& [name, tensor] : executable->outputs()) {
    const TensorInfo& info = tensor.info();
    HostTensor& result = written_.try_emplace(name, info.dtype, info.shape).first->second;
    // In place this copies nothing, but OpenCL asks for it before the host reads.
    const auto wrapped = in_place.find(name);
    TESSERA_RETURN_IF_ERROR(
        (wrapped != in_place.end() ? wrapped->second : tensor).DownloadBytes(result.bytes()));
  }
  return std::move(written_);
}

absl::StatusOr<HostTensors> DeviceBackend::RunAndWait(const Program& program,
                                                      const RunValues& inputs) {
  const ErrorScope error_scope(runner_.context());
  if (const Segment* segment = OnlySegment(program)) return RunSegmentAndWait(*segment, inputs);
  TESSERA_ASSIGN_OR_RETURN(const RunValues results, Interpret(program, inputs, *this, cancelled_));
  TESSERA_RETURN_IF_ERROR(Wait());
  HostTensors outputs;
  for (const auto& [name, value] : results) {
    if (value.host == nullptr) {
      TESSERA_ASSIGN_OR_RETURN(outputs[name], value.device->Download());
      continue;
    }
    // It may only borrow an input, or the model's file.
    TESSERA_ASSIGN_OR_RETURN(const SharedTensor data, Read(value));
    HostTensor& copy = outputs[name] = HostTensor(data->dtype(), data->shape());
    std::ranges::copy(data->bytes(), copy.bytes().begin());
  }
  return outputs;
}

absl::StatusOr<HostTensors> DeviceBackend::RunToHost(const Program& program,
                                                     const RunValues& inputs) {
  bool waited = false;
  // However the run ends, no kernel of it is left running, or bound to the host's memory.
  const absl::Cleanup settle = [&] {
    if (!waited) RuntimeInternals::Drain(runner_.context()).IgnoreError();
    if (wrapped_) runner_.ForgetTensors();
  };
  TESSERA_ASSIGN_OR_RETURN(const RunValues given, InPlace(inputs));
  absl::StatusOr<HostTensors> outputs = RunAndWait(program, given);
  if (met_f16_ && IsOverflow(outputs.status())) {
    in_f32_ = true;
    outputs = RunAndWait(program, given);
  }
  waited = outputs.ok();
  return outputs;
}

// A result may be an input that only passed through, or stand for two outputs. It gets memory of
// its own before any of the caller's tensors is written.
absl::StatusOr<Tensors> DeviceBackend::Deliver(const RunValues& results, const RunValues& inputs,
                                               const Tensors& outputs) {
  for (const auto& [name, tensor] : outputs)
    TESSERA_RETURN_IF_ERROR(CheckOutputFits(name, tensor, results.at(name).info()));
  std::vector<Tensor> taken;
  for (const auto& [name, value] : inputs) taken.push_back(*value.device);
  Tensors delivered;
  for (const auto& [name, result] : results) {
    TESSERA_ASSIGN_OR_RETURN(const RunValue value, Upload(result));
    Tensor tensor = *value.device;
    const auto shares_memory = [&](const Tensor& other) {
      return other.memory() == tensor.memory() || Overlap(other, tensor);
    };
    if (std::ranges::any_of(taken, shares_memory)) {
      TESSERA_ASSIGN_OR_RETURN(tensor, AllocateLike(runner_.context(), value.info()));
      TESSERA_RETURN_IF_ERROR(runner_.Copy(*value.device, tensor));
    }
    taken.push_back(tensor);
    delivered.emplace(name, std::move(tensor));
  }
  for (const auto& [name, tensor] : outputs) {
    TESSERA_RETURN_IF_ERROR(runner_.Copy(delivered.at(name), tensor));
    delivered.at(name) = RuntimeInternals::OnQueueOf(runner_.context(), tensor);
  }
  return delivered;
}

absl::StatusOr<Tensors> DeviceBackend::RunToDevice(const Program& program, const RunValues& inputs,
                                                   const Tensors& outputs) {
  if (const Segment* segment = OnlySegment(program)) {
    TESSERA_RETURN_IF_ERROR(CheckNotCancelled());
    TESSERA_ASSIGN_OR_RETURN(const Found found, Find(*segment, inputs));
    return EnqueueToDevice(*segment, found, inputs, outputs);
  }
  TESSERA_ASSIGN_OR_RETURN(const RunValues results, Interpret(program, inputs, *this, cancelled_));
  return Deliver(results, inputs, outputs);
}

}  // namespace tessera::graph
