#include "graph/ir/inference.h"

#include <algorithm>

#include "core/ops/problem.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::graph {
namespace {

bool IsOutput(const Operator& op, absl::string_view name) {
  return std::ranges::any_of(op.signature().slots, [&](const Slot& slot) {
    return slot.role == Slot::Role::kOutput && slot.name == name;
  });
}

absl::StatusOr<Inference> InferNode(const Operator& op, const BorrowedInfos& inputs,
                                    const BorrowedInfos& outputs) {
  TensorInfos tensors;
  for (const auto& [slot, info] : inputs) {
    if (IsOutput(op, slot)) return InvalidArgument(op.name(), ": ", slot, " is not an input");
    tensors.emplace(slot, *info);
  }
  for (const auto& [slot, info] : outputs) {
    if (!IsOutput(op, slot))
      return InvalidArgument(op.name(), ": ", Quote(slot), " is not an output");
    tensors.emplace(slot, Logical(*info));
  }
  TESSERA_ASSIGN_OR_RETURN(TensorInfos inferred, InferOutputs(op, tensors));
  for (auto& [slot, info] : inferred) {
    if (const auto given = tensors.find(slot);
        given != tensors.end() && given->second.dtype != info.dtype) {
      return InvalidArgument(op.name(), ": ", slot, " is ", NameOf(given->second.dtype),
                             ", but the inputs give ", NameOf(info.dtype));
    }
    info = Logical(std::move(info));
  }
  return Inference{op.Completed(tensors), std::move(inferred)};
}

}  // namespace

BorrowedInfos Borrow(const TensorInfos& infos) {
  BorrowedInfos borrowed;
  for (const auto& [slot, info] : infos) borrowed.emplace_back(slot, &info);
  return borrowed;
}

absl::StatusOr<const Inference*> InferenceCache::Infer(const Operator& op,
                                                       const BorrowedInfos& inputs,
                                                       const BorrowedInfos& outputs) {
  key_.Clear();
  key_.Add(op).Add(inputs.size());
  for (const BorrowedInfos* infos : {&inputs, &outputs}) {
    for (const auto& [slot, info] : *infos) {
      key_.Add(slot).Add(info->dtype).Add(info->shape);
      key_.Add(info->quantization.scales).Add(info->quantization.zero_point);
    }
  }
  if (const auto found = known_.find(key_.bytes()); found != known_.end()) return &found->second;
  TESSERA_ASSIGN_OR_RETURN(Inference inferred, InferNode(op, inputs, outputs));
  return &known_.emplace(key_.bytes(), std::move(inferred)).first->second;
}

TensorInfo Logical(TensorInfo info) {
  TensorInfo logical(info.dtype, std::move(info.shape));
  logical.quantization = std::move(info.quantization);
  return logical;
}

std::string OutputName(const std::string& node, const std::string& slot) {
  return slot == "dst" ? node : absl::StrCat(node, ".", slot);
}

}  // namespace tessera::graph
