#include "graph/import/onnx/translation.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/math.h"
#include "core/ops/conversion.h"
#include "core/ops/movement.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/import/onnx/importer.h"

namespace tessera::graph::onnx {
template <typename T>
T Translation::Take(absl::StatusOr<T> result) {
  Fail(result.status());
  if (ok()) return *std::move(result);
  if constexpr (std::is_same_v<T, ValueId>) return Placeholder();
  return T();
}

template <typename T>
std::optional<T> Translation::Find(const std::string& name, const char* kind, bool required) {
  if (!HasAttribute(name)) {
    if (required) Fail(InvalidArgument("the attribute ", Quote(name), " is missing"));
    return std::nullopt;
  }
  const Attribute& attribute = node_.attributes.at(name);
  if (const T* value = std::get_if<T>(&attribute)) return *value;
  // A writer cannot tell an empty list's kind from its elements.
  constexpr bool kIsList = requires(T list) { list.emplace_back(); };
  const auto is_empty_list = [](const auto& given) {
    if constexpr (requires { std::decay_t<decltype(given)>().emplace_back(); })
      return given.empty();
    return false;
  };
  if (kIsList && std::visit(is_empty_list, attribute)) return T();
  const auto* refusal = std::get_if<absl::Status>(&attribute);
  FailForAnyInputs(WithContext("attribute " + Quote(name),
                               refusal ? *refusal : InvalidArgument("it must be ", kind)));
  return std::nullopt;
}

int64_t Translation::opset() const { return node_.opset.value_or(importer_.opset()); }

DataType Translation::Type(const absl::StatusOr<DataType>& type) {
  FailForAnyInputs(type.status());
  return Take(type);
}

int Translation::Axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    Fail(InvalidArgument("there is no axis ", axis, " at rank ", rank));
  return ok() ? AxisIndex(axis, rank) : 0;
}

void Translation::FailForAnyInputs(const absl::Status& status) {
  if (absl::IsUnimplemented(status)) unsupported_settings_.emplace_back(status.message());
  Fail(status);
}

absl::Status Translation::Finish() const {
  TESSERA_RETURN_IF_ERROR(status_);
  for (const auto& [name, attribute] : node_.attributes) {
    // Before opset 6, this was a hint that inputs may be overwritten.
    if (!read_attributes_.contains(name) && name != "consumed_inputs")
      return Unimplemented("the attribute ", Quote(name), " is not supported");
  }
  for (size_t i = 0; i < node_.outputs.size(); ++i) {
    if (WantsOutput(i) && !importer_.Defines(node_.outputs[i]))
      return Unimplemented("output ", i, ", ", Quote(node_.outputs[i]), ", is not supported");
  }
  return absl::OkStatus();
}

bool Translation::HasAttribute(const std::string& name) {
  read_attributes_.insert(name);
  return node_.attributes.contains(name);
}

int64_t Translation::Integer(const std::string& name, std::optional<int64_t> fallback) {
  return Find<int64_t>(name, "an integer", !fallback).value_or(fallback.value_or(0));
}

float Translation::Real(const std::string& name, std::optional<float> fallback) {
  return Find<float>(name, "a float", !fallback).value_or(fallback.value_or(0));
}

std::string Translation::Text(const std::string& name, const std::string& fallback) {
  return Find<std::string>(name, "a string").value_or(fallback);
}

Dims Translation::Integers(const std::string& name) {
  return Find<Dims>(name, "a list of integers").value_or(Dims());
}

std::vector<float> Translation::Reals(const std::string& name) {
  return Find<std::vector<float>>(name, "a list of floats").value_or(std::vector<float>());
}

std::vector<std::string> Translation::Texts(const std::string& name) {
  return Find<std::vector<std::string>>(name, "a list of strings")
      .value_or(std::vector<std::string>());
}

std::shared_ptr<const HostTensor> Translation::Tensor(const std::string& name) {
  return Find<std::shared_ptr<const HostTensor>>(name, "a tensor").value_or(nullptr);
}

bool Translation::HasInput(size_t index) const {
  return index < node_.inputs.size() && !node_.inputs[index].empty();
}

bool Translation::IsDecided(size_t index) const {
  return !HasInput(index) || importer_.IsDeciding(node_.inputs[index]);
}

ValueId Translation::Input(size_t index) {
  return Take(HasInput(index) ? importer_.Find(node_.inputs[index])
                              : InvalidArgument("input ", index, " is missing"));
}

TensorInfo Translation::Info(ValueId value) const { return importer_.graph().value(value).info; }

std::shared_ptr<const HostTensor> Translation::Known(ValueId value) const {
  return importer_.graph().value(value).constant;
}

std::shared_ptr<const HostTensor> Translation::InputData(size_t index) {
  return ok() && HasInput(index) ? Take(importer_.Data(node_.inputs[index])) : nullptr;
}

Dims Translation::InputIntegers(size_t index) {
  const std::shared_ptr<const HostTensor> data = InputData(index);
  if (!data) return {};
  if (IsFloat(data->dtype()) || data->dtype() == DataType::kU64) {
    Fail(InvalidArgument("input ", index, " is ", NameOf(data->dtype()), ", but must be s64"));
    return {};
  }
  Dims values(data->elements());
  for (size_t i = 0; i < values.size(); ++i) {
    if (data->dtype() == DataType::kS64) {  // A double would round it.
      std::memcpy(&values[i], &data->bytes()[i * sizeof(int64_t)], sizeof(int64_t));
    } else {
      values[i] = static_cast<int64_t>(data->Get(static_cast<int64_t>(i)));
    }
  }
  return values;
}

std::vector<double> Translation::InputNumbers(size_t index) {
  const std::shared_ptr<const HostTensor> data = InputData(index);
  if (!data) return {};
  std::vector<double> values(data->elements());
  data->GetRun(0, 1, values);
  return values;
}

Dims Translation::Listed(const std::string& attribute, size_t index, int64_t since_opset) {
  if (opset() >= since_opset) return InputIntegers(index);
  if (HasInput(index))
    Fail(InvalidArgument("before opset ", since_opset, ", ", attribute,
                         " is an attribute and not an input"));
  return Integers(attribute);
}

ValueId Translation::Placeholder() { return Scalar(DataType::kF32, 0); }

ValueId Translation::Constant(const HostTensor& data) {
  return Constant(std::make_shared<const HostTensor>(data));
}

ValueId Translation::Constant(std::shared_ptr<const HostTensor> data) {
  return importer_.graph().AddConstant(LabelOf(node_), std::move(data));
}

ValueId Translation::Scalar(DataType type, double value) {
  return Constant(HostTensor(type, {}, {&value, 1}));
}

ValueIds Translation::Add(const Operator& op, const ValueIds& inputs, const TensorInfos& outputs) {
  if (ok()) {
    absl::StatusOr<ValueIds> results = importer_.graph().Add(LabelOf(node_), op, inputs, outputs);
    if (results.ok()) return *std::move(results);
    // ONNX computes with u64, which Tessera can only move.
    bool has_u64 = false;
    for (const auto& [slot, value] : inputs) has_u64 |= Info(value).dtype == DataType::kU64;
    for (const auto& [slot, info] : outputs) has_u64 |= info.dtype == DataType::kU64;
    const bool lacks_type =
        has_u64 && std::ranges::count(op.signature().dtypes, DataType::kU64) == 0;
    Fail(lacks_type ? Unimplemented("the type uint64 is not supported") : results.status());
  }
  ValueIds placeholders;
  for (const Slot& slot : op.signature().slots) {
    if (slot.role == Slot::Role::kOutput) placeholders[slot.name] = Placeholder();
  }
  return placeholders;
}

ValueId Translation::Apply(const Operator& op, const ValueIds& inputs,
                           const std::optional<TensorInfo>& dst) {
  return Add(op, inputs, dst ? TensorInfos{{"dst", *dst}} : TensorInfos()).at("dst");
}

ValueId Translation::WithQuantization(ValueId value, const Quantization& quantization) {
  return Take(importer_.graph().WithQuantization(value, quantization));
}

ValueId Translation::Combine(Binary::Function function, ValueId a, ValueId b) {
  return Apply(Binary{.function = function}, {{"a", a}, {"b", b}});
}

void Translation::CheckRank(int64_t rank) {
  if (rank > kMaxRank) Fail(Unimplemented("rank ", rank, " is above the limit of ", kMaxRank));
}

ValueId Translation::Reshaped(ValueId value, const Dims& shape) {
  CheckRank(std::ssize(shape));
  return Info(value).shape == shape ? value : Apply(Reshape{shape}, {{"src", value}});
}

ValueId Translation::Permuted(ValueId value, const Dims& axes) {
  bool same = std::ssize(axes) == Info(value).rank();
  for (int64_t i = 0; i < std::ssize(axes); ++i) same = same && axes[i] == i;
  return same ? value : Apply(Permute{axes}, {{"src", value}});
}

ValueId Translation::Cast(ValueId value, DataType type) {
  const TensorInfo info = Info(value);
  return info.dtype == type ? value
                            : Apply(TypeCast(), {{"src", value}}, TensorInfo(type, info.shape));
}

ValueId Translation::Declared(ValueId value, DataType type) {
  const TensorInfo info = Info(value);
  if (info.dtype != DataType::kF32 || type != DataType::kF16) return Cast(value, type);
  return Apply(Unary(), {{"src", value}}, TensorInfo(type, info.shape));
}

ValueId Translation::Expanded(ValueId value, const Dims& shape) {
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

ValueId Translation::Joined(const std::vector<ValueId>& values, int64_t axis) {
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
  return Joined(groups, axis);
}

bool Translation::WantsOutput(size_t index) const {
  return index < node_.outputs.size() && !node_.outputs[index].empty();
}

void Translation::SetOutput(size_t index, ValueId value) {
  if (WantsOutput(index)) importer_.Define(node_.outputs[index], value);
}

}  // namespace tessera::graph::onnx
