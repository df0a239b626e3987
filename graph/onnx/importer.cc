#include "graph/onnx/importer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/ops/conversion.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/evaluate.h"

namespace tessera::graph::onnx {
namespace {

// Finite numbers stay finite: models mask by multiplying the lowest float with 0 or 1.
std::shared_ptr<const HostTensor> ToHalves(const HostTensor& floats) {
  constexpr double kLargestHalf = 65504;
  auto halves = std::make_shared<HostTensor>(DataType::kF16, floats.shape());
  for (int64_t i = 0, count = floats.elements(); i < count; ++i) {
    const double value = floats.Get(i);
    halves->Set(i, std::isfinite(value) ? std::clamp(value, -kLargestHalf, kLargestHalf) : value);
  }
  return halves;
}

}  // namespace

absl::StatusOr<ValueId> Importer::Exact(const std::string& name) const {
  const auto found = values_.find(name);
  if (found == values_.end())
    return InvalidArgument("the value ", Quote(name), " is never defined");
  return found->second;
}

absl::StatusOr<ValueId> Importer::Rounded(ValueId exact) {
  const Value value = graph_.value(exact);
  if (Computed(value.info.dtype) == value.info.dtype) return exact;
  if (const auto found = rounded_.find(exact); found != rounded_.end()) return found->second;
  if (value.constant)
    return rounded_[exact] = graph_.AddConstant(value.name, ToHalves(*value.constant));
  TESSERA_ASSIGN_OR_RETURN(const ValueId rounded, Cast(value.name, exact, DataType::kF16));
  return rounded_[exact] = rounded;
}

absl::StatusOr<std::shared_ptr<const HostTensor>> Importer::Data(const std::string& name) {
  TESSERA_ASSIGN_OR_RETURN(ValueId id, Exact(name));
  if (!graph_.value(id).constant) {
    TESSERA_ASSIGN_OR_RETURN(HostTensor data, Evaluate(graph_, id, evaluator_));
    id = graph_.AddConstant(name, std::make_shared<const HostTensor>(std::move(data)));
    Define(name, id);
  }
  return graph_.value(id).constant;
}

absl::StatusOr<ValueId> Importer::Cast(const std::string& name, ValueId value, DataType type) {
  TESSERA_ASSIGN_OR_RETURN(const ValueIds outputs,
                           graph_.Add(name, TypeCast(), {{"src", value}},
                                      {{"dst", TensorInfo(type, graph_.value(value).info.shape)}}));
  return outputs.at("dst");
}

}  // namespace tessera::graph::onnx
