#include "graph/model/runner.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "cl/plan/aliasing.h"
#include "cl/runtime/internals.h"
#include "core/ops/movement.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::graph {
namespace {

Tensors BindableInputs(const Specialization& specialization, const RunValues& inputs) {
  Tensors bindable;
  for (const auto& [name, port] : specialization.inputs()) {
    const std::optional<Tensor>& tensor = inputs.at(name).device;
    if (tensor.has_value() && Executable::CanBind(*tensor, Access::kRead))
      bindable.emplace_hint(bindable.end(), name, *tensor);
  }
  return bindable;
}

// An output may lie over an input whose last reader comes before the output's writer.
Tensors BindableOutputs(const Specialization& s, const Tensors& inputs, const Tensors& outputs) {
  Tensors bindable;
  for (const auto& [name, tensor] : outputs) {
    const std::vector<size_t>& users = s.buffers()[s.outputs().at(name).buffer].tasks;
    const auto still_read = [&](const auto& input) {
      if (!Overlap(input.second, tensor)) return false;
      const std::vector<size_t>& readers = s.buffers()[s.inputs().at(input.first).buffer].tasks;
      return !readers.empty() && !users.empty() && readers.back() >= users.front();
    };
    if (Executable::CanBind(tensor, Access::kReadWrite) && std::ranges::none_of(inputs, still_read))
      bindable.emplace_hint(bindable.end(), name, tensor);
  }
  return bindable;
}

// The elements as they are stored, with nothing said of them that a copy would act on.
TensorInfo Plain(TensorInfo info) {
  info.quantization = {};
  info.constant = false;
  info.checks_overflow = false;
  return info;
}

}  // namespace

bool Overlap(const Tensor& a, const Tensor& b) {
  return RuntimeInternals::Origin(a).owner == RuntimeInternals::Origin(b).owner &&
         MayOverlap(Footprint::Of(a), Footprint::Of(b));
}

absl::Status Runner::Copy(const Tensor& from, const Tensor& to) {
  constexpr size_t kMostCopies = 64;
  if (from.info().elements() == 0) return absl::OkStatus();
  TESSERA_ASSIGN_OR_RETURN(const Tensor src, from.View(Plain(from.info())));
  TESSERA_ASSIGN_OR_RETURN(const Tensor dst, to.View(Plain(to.info())));
  const Tensors tensors = {{"src", src}, {"dst", dst}};
  const Reshape op = {dst.info().shape};
  const TensorInfos infos = InfosOf(tensors);
  TESSERA_ASSIGN_OR_RETURN(
      const std::shared_ptr<const Plan> plan,
      compiler_.device.PlanFor(DeviceCache::KeyOf(op, infos), op, infos, compiler_.options.tuning));
  copies_.remove(plan);
  copies_.push_front(plan);
  if (copies_.size() > kMostCopies) copies_.pop_back();
  TESSERA_ASSIGN_OR_RETURN(const Binding binding, plan->Bind(tensors, {.context = context_}));
  return binding.Run();
}

void Runner::ForgetTensors() {
  if (const auto found = bound_.find(last_); found != bound_.end())
    found->second.executable.KeepOnly(scratch_);
}

// Only the latest executable holds on to the caller's tensors.
Executable& Runner::Switch(const std::shared_ptr<const Specialization>& specialization,
                           const std::weak_ptr<const void>& owner) {
  if (specialization.get() != last_) ForgetTensors();
  last_ = specialization.get();
  auto found = bound_.find(last_);
  if (found == bound_.end())
    found = bound_.emplace(last_, Bound{owner, Executable(context_, specialization)}).first;
  return found->second.executable;
}

// Frees the buffers that are too small, before larger ones are allocated.
void Runner::MakeRoom(const Specialization& s, const Tensors& inputs, const Tensors& outputs) {
  bool dropped = scratch_.DropIfSmall(s.workspace());
  for (const Specialization::Buffer& buffer : s.buffers()) {
    if (buffer.request.kind == Scratch::Kind::kArena)
      dropped |= scratch_.DropIfSmall(buffer.request);
  }
  for (const auto& [ports, given] : {std::pair(&s.inputs(), &inputs), {&s.outputs(), &outputs}}) {
    for (const auto& [name, port] : *ports) {
      if (!given->contains(name)) dropped |= scratch_.DropIfSmall(s.buffers()[port.buffer].request);
    }
  }
  if (!dropped) return;
  for (auto& [key, bound] : bound_) bound.executable.KeepOnly(scratch_);
}

absl::StatusOr<const Executable*> Runner::Enqueue(
    const std::shared_ptr<const Specialization>& specialization,
    const std::weak_ptr<const void>& owner, const RunValues& inputs, const Tensors& outputs,
    const Launcher& launch) {
  const Tensors bound_inputs = BindableInputs(*specialization, inputs);
  const Tensors bound_outputs = BindableOutputs(*specialization, bound_inputs, outputs);
  const bool switched = specialization.get() != last_;
  Executable& executable = Switch(specialization, owner);
  MakeRoom(*specialization, bound_inputs, bound_outputs);
  TESSERA_RETURN_IF_ERROR(executable.Bind(scratch_, bound_inputs, bound_outputs));
  for (const auto& [name, staged] : executable.inputs()) {
    if (bound_inputs.contains(name)) continue;
    const RunValue& value = inputs.at(name);
    const absl::Status status = value.host != nullptr
                                    ? RuntimeInternals::UploadWithoutWaiting(staged, *value.host)
                                    : Copy(*value.device, staged);
    if (!status.ok()) return WithContext("the input " + Quote(name), status);
  }
  TESSERA_RETURN_IF_ERROR(launch ? launch(executable) : executable.Run());
  // Freeing a shape takes time, which is best spent while the device works.
  if (switched) {
    std::erase_if(bound_, [&](const auto& entry) {
      return entry.first != last_ && entry.second.owner.expired();
    });
  }
  for (const auto& [name, tensor] : outputs) {
    if (bound_outputs.contains(name)) continue;
    TESSERA_RETURN_IF_ERROR(
        WithContext("the output " + Quote(name), Copy(executable.outputs().at(name), tensor)));
  }
  return &executable;
}

}  // namespace tessera::graph
