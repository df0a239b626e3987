#include "graph/import/builder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/math.h"
#include "core/ops/conversion.h"
#include "core/ops/movement.h"
#include "graph/import/f64_arithmetic.h"

namespace tessera::graph {

int GraphBuilder::Axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    Fail(InvalidArgument("there is no axis ", axis, " at rank ", rank));
  return ok() ? AxisIndex(axis, rank) : 0;
}

TensorInfo GraphBuilder::Info(ValueId value) const { return graph_.value(value).info; }

std::shared_ptr<const HostTensor> GraphBuilder::ConstantData(ValueId value) {
  const SharedTensor& data = graph_.value(value).constant;
  return data == nullptr || !data->has_loader() ? data : Take(HostTensor::Load(data));
}

SharedTensor GraphBuilder::StaticData(ValueId value) {
  if (ok()) value = Take(folding_.Evaluate(value));
  return ok() ? ConstantData(value) : nullptr;
}

ValueId GraphBuilder::Placeholder() { return Scalar(DataType::kF32, 0); }

ValueId GraphBuilder::Constant(const HostTensor& data) {
  return Constant(std::make_shared<const HostTensor>(data));
}

ValueId GraphBuilder::Constant(std::shared_ptr<const HostTensor> data) {
  return folding_.AddConstant(name_, std::move(data));
}

ValueId GraphBuilder::Scalar(DataType type, double value) {
  return Constant(HostTensor(type, {}, {&value, 1}));
}

ValueId GraphBuilder::RunCounter() {
  const auto found = graph_.inputs().find(kRunCounterInput);
  if (found != graph_.inputs().end()) return found->second;
  return Take(graph_.AddInput(kRunCounterInput, TensorInfo(DataType::kU64, {})));
}

ValueIds GraphBuilder::Add(const Operator& op, const ValueIds& inputs, const TensorInfos& outputs) {
  if (ok()) {
    absl::StatusOr<ValueIds> results = folding_.Add(name_, op, inputs, outputs);
    const auto has = [&](DataType type) {
      return std::ranges::any_of(inputs, [&](auto& in) { return Info(in.second).dtype == type; }) ||
             std::ranges::any_of(outputs, [&](auto& out) { return out.second.dtype == type; });
    };
    if (!results.ok() && has(DataType::kF64))
      results = FoldInF64(graph_, name_, op, inputs, outputs);
    if (results.ok()) return *std::move(results);
    // A model may compute with u64, which Tessera can only copy. That is no fault of the model.
    const bool lacks_type =
        has(DataType::kU64) && std::ranges::count(op.signature().dtypes, DataType::kU64) == 0;
    Fail(lacks_type ? Unimplemented("the type uint64 is not supported") : results.status());
  }
  ValueIds placeholders;
  for (const Slot& slot : op.signature().slots) {
    if (slot.role == Slot::Role::kOutput) placeholders[slot.name] = Placeholder();
  }
  return placeholders;
}

ValueId GraphBuilder::Apply(const Operator& op, const ValueIds& inputs,
                            const std::optional<TensorInfo>& dst) {
  return Add(op, inputs, dst ? TensorInfos{{"dst", *dst}} : TensorInfos()).at("dst");
}

ValueId GraphBuilder::WithQuantization(ValueId value, const Quantization& quantization) {
  return Take(graph_.WithQuantization(value, quantization));
}

ValueId GraphBuilder::Combine(Binary::Function function, ValueId a, ValueId b) {
  return Apply(Binary{.function = function}, {{"a", a}, {"b", b}});
}

void GraphBuilder::CheckRank(int64_t rank) {
  if (rank > kMaxRank) Fail(Unimplemented("rank ", rank, " is above the limit of ", kMaxRank));
}

ValueId GraphBuilder::Reshaped(ValueId value, const Dims& shape) {
  CheckRank(std::ssize(shape));
  return Info(value).shape == shape ? value : Apply(Reshape{shape}, {{"src", value}});
}

ValueId GraphBuilder::Permuted(ValueId value, const Dims& axes) {
  bool same = std::ssize(axes) == Info(value).rank();
  for (int64_t i = 0; i < std::ssize(axes); ++i) same = same && axes[i] == i;
  return same ? value : Apply(Permute{axes}, {{"src", value}});
}

ValueId GraphBuilder::Cast(ValueId value, DataType type) {
  const TensorInfo info = Info(value);
  // A translator that computes in f32 would lose precision unasked.
  Supports(*this, info.dtype != DataType::kF64 || type == info.dtype || !IsFloat(type), "f64");
  return info.dtype == type ? value
                            : Apply(TypeCast(), {{"src", value}}, TensorInfo(type, info.shape));
}

ValueId GraphBuilder::RelaxedCast(ValueId value, DataType type) {
  const TensorInfo info = Info(value);
  if (info.dtype != DataType::kF32 || type != DataType::kF16) return Cast(value, type);
  return Apply(Unary(), {{"src", value}}, TensorInfo(type, info.shape));
}

ValueId GraphBuilder::Expanded(ValueId value, const Dims& shape) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    Fail(InvalidArgument("shape ", FormatDims(shape), " has a negative dimension"));
  }
  Dims from = Info(value).shape;
  Dims repeats = Take(BroadcastShapes(from, shape));
  if (!ok()) return Placeholder();
  from.insert(from.begin(), repeats.size() - from.size(), 1);
  value = Reshaped(value, from);
  if (repeats == from) return value;
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i] != 1) repeats[i] = 1;
  }
  return Apply(Repeat{repeats}, {{"src", value}});
}

ValueId GraphBuilder::Concatenated(const std::vector<ValueId>& values, int64_t axis) {
  if (values.empty()) Fail(InvalidArgument("there is nothing to join"));
  if (!ok()) return Placeholder();
  if (values.size() == 1) return values[0];
  std::vector<ValueId> groups;
  for (size_t first = 0; first < values.size(); first += kMaxParts) {
    ValueIds parts;
    for (size_t i = 0; i < kMaxParts && first + i < values.size(); ++i)
      parts[absl::StrCat("src", i)] = values[first + i];
    groups.push_back(Apply(Concat{.axis = axis}, parts));
  }
  return Concatenated(groups, axis);
}

}  // namespace tessera::graph
