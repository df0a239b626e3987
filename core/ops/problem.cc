#include "core/ops/problem.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/ops/checks.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera {
namespace {

absl::Status CheckSlots(const Signature& signature, const TensorInfos& tensors) {
  for (const auto& [name, info] : tensors) {
    if (std::ranges::find(signature.slots, name, &Slot::name) != signature.slots.end()) continue;
    std::vector<std::string> names;
    names.reserve(signature.slots.size());
    for (const Slot& slot : signature.slots) names.push_back(slot.name);
    return FindName("slot", name, names).status();
  }
  for (const auto& [name, info] : tensors) {
    if (info.storage != Storage::kBuffer && signature.images == Images::kNone) {
      return InvalidArgument(name, " has ", NameOf(info.storage), " storage, but must be a buffer");
    }
    if (info.dtype == DataType::kF64 && std::ranges::count(signature.dtypes, info.dtype) == 0)
      return InvalidArgument(name, " is f64, in which no kernel computes; cast it to f32 first");
  }
  for (const Slot& slot : signature.slots) {
    if (slot.role == Slot::Role::kInput && !tensors.contains(slot.name)) {
      return InvalidArgument("the input ", slot.name, " is missing");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckTensors(const TensorInfos& tensors) {
  for (const auto& [name, info] : tensors) {
    absl::Status status = info.Validate();
    for (const int64_t size : info.shape) {
      if (status.ok() && size >= kDimensionLimit) status = CheckCount("a dimension", size);
    }
    if (!status.ok()) return WithContext(name, status);
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorInfos> CheckedOutputs(const Operator& op, const TensorInfos& tensors) {
  TESSERA_RETURN_IF_ERROR(CheckSlots(op.signature(), tensors));
  TESSERA_RETURN_IF_ERROR(CheckTensors(tensors));
  TESSERA_ASSIGN_OR_RETURN(TensorInfos outputs, op.Outputs(tensors));
  TESSERA_RETURN_IF_ERROR(CheckTensors(outputs));
  return outputs;
}

absl::Status CheckOutput(const Signature& signature, absl::string_view slot,
                         const TensorInfo& given, const TensorInfo& inferred) {
  TESSERA_RETURN_IF_ERROR(CheckType(slot, given, {inferred.dtype}));
  if (given.shape != inferred.shape) {
    return InvalidArgument(slot, " is ", FormatDims(given.shape), ", but the inputs give ",
                           FormatDims(inferred.shape));
  }
  if (given.overlaps_itself()) {
    return InvalidArgument(slot, " is ", FormatDims(given.shape), " with strides ",
                           absl::StrJoin(given.strides, ","),
                           ", but an output's elements must not overlap or interleave");
  }
  if (given.constant) return InvalidArgument(slot, " is an output, so it cannot be constant");
  if (given.storage == Storage::kBuffer) return absl::OkStatus();
  if (signature.images == Images::kAll) return WithContext(slot, CheckWholePixels(given));
  return Unimplemented(slot, " has ", NameOf(given.storage),
                       " storage, but this operator's outputs must be buffers");
}

}  // namespace

absl::StatusOr<TensorInfos> InferOutputs(const Operator& op, const TensorInfos& tensors) {
  absl::StatusOr<TensorInfos> outputs = CheckedOutputs(op, tensors);
  if (!outputs.ok()) return WithContext(op.name(), outputs.status());
  return outputs;
}

absl::StatusOr<Problem> Problem::Create(Operator op, TensorInfos tensors) {
  TESSERA_ASSIGN_OR_RETURN(const TensorInfos outputs, InferOutputs(op, tensors));
  for (const auto& [slot, inferred] : outputs) {
    const TensorInfo& output = tensors.try_emplace(slot, inferred).first->second;
    TESSERA_RETURN_IF_ERROR(
        WithContext(op.name(), CheckOutput(op.signature(), slot, output, inferred)));
  }
  for (const Slot& slot : op.signature().slots) {
    if (slot.role == Slot::Role::kOutput && tensors.contains(slot.name) &&
        !outputs.contains(slot.name)) {
      return InvalidArgument(op.name(), ": with these attributes there is no output ", slot.name);
    }
  }
  op = op.Completed(tensors);
  return Problem(std::move(op), std::move(tensors));
}

std::vector<std::string> Problem::SlotsOf(bool outputs) const {
  std::vector<std::string> names;
  for (const Slot& slot : op_.signature().slots) {
    if ((slot.role == Slot::Role::kOutput) == outputs && tensors_.contains(slot.name))
      names.push_back(slot.name);
  }
  return names;
}

const TensorInfo* Problem::Find(absl::string_view slot) const { return FindSlot(tensors_, slot); }

}  // namespace tessera
