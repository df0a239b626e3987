#include "graph/import/onnx/translation.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/escaping.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/import_context.h"

namespace tessera::graph::onnx {

Translation::Translation(ImportContext& context, const Node& node)
    : GraphBuilder(context.graph(), LabelOf(node)), context_(context), node_(node) {}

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

int64_t Translation::opset() const { return node_.opset.value_or(context_.opset()); }

DataType Translation::Type(const absl::StatusOr<DataType>& type) {
  FailForAnyInputs(type.status());
  return Take(type);
}

void Translation::FailForAnyInputs(const absl::Status& status) {
  if (absl::IsUnimplemented(status)) unsupported_settings_.emplace_back(status.message());
  Fail(status);
}

absl::Status Translation::Finish() const {
  TESSERA_RETURN_IF_ERROR(status());
  for (const auto& [name, attribute] : node_.attributes) {
    // Before opset 6, this was a hint that inputs may be overwritten.
    if (!read_attributes_.contains(name) && name != "consumed_inputs")
      return Unimplemented("the attribute ", Quote(name), " is not supported");
  }
  for (size_t i = 0; i < node_.outputs.size(); ++i) {
    if (WantsOutput(i) && !context_.Defines(node_.outputs[i]))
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

bool Translation::IsStatic(size_t index) const {
  return !HasInput(index) || context_.IsStatic(node_.inputs[index]);
}

ValueId Translation::Input(size_t index) {
  return Take(HasInput(index) ? context_.Find(node_.inputs[index])
                              : InvalidArgument("input ", index, " is missing"));
}

std::shared_ptr<const HostTensor> Translation::InputData(size_t index) {
  return ok() && HasInput(index) ? Take(context_.StaticData(node_.inputs[index])) : nullptr;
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

Dims Translation::AttributeOrInput(const std::string& attribute, size_t index,
                                   int64_t since_opset) {
  if (opset() >= since_opset) return InputIntegers(index);
  if (HasInput(index))
    Fail(InvalidArgument("before opset ", since_opset, ", ", attribute,
                         " is an attribute and not an input"));
  return Integers(attribute);
}

bool Translation::WantsOutput(size_t index) const {
  return index < node_.outputs.size() && !node_.outputs[index].empty();
}

void Translation::SetOutput(size_t index, ValueId value) {
  if (WantsOutput(index)) context_.Define(node_.outputs[index], value);
}

void Translation::SetCountedOutput(size_t index, ValueId padded, int64_t axis, ValueId count) {
  if (!ok() || !WantsOutput(index)) return;
  SetOutput(index, count);
  if (const SharedTensor data = Take(context_.StaticData(node_.outputs[index])))
    SetOutput(index, Sliced(*this, padded, axis, 0, static_cast<int64_t>(data->Get(0))));
}

size_t ChoiceOf(Translation& t, const std::string& attribute,
                const std::vector<std::string>& names) {
  const std::string given = t.Text(attribute, names.front());
  const auto found = std::ranges::find(names, given);
  return SupportsSetting(t, found != names.end(), attribute, "=", absl::CHexEscape(given))
             ? found - names.begin()
             : 0;
}

ValueId TypedInput(Translation& t, size_t index, const std::vector<DataType>& types) {
  const ValueId value = t.Input(index);
  const DataType type = t.Info(value).dtype;
  Supports(t, std::ranges::count(types, type) > 0, NameOf(type), " as input ", index);
  return value;
}

ValueId FloatInput(Translation& t, size_t index) {
  return TypedInput(t, index, {DataType::kF32, DataType::kF16, DataType::kBF16});
}

bool RequireRank(Translation& t, size_t index, int least, int most) {
  const int rank = t.Info(t.Input(index)).rank();
  return Require(t, rank >= least && rank <= most, "input ", index, " has rank ", rank,
                 ", but needs ", rank < least ? "at least " : "at most ",
                 rank < least ? least : most);
}

bool RequireShape(Translation& t, size_t index, const Dims& shape) {
  const Dims given = t.Info(t.Input(index)).shape;
  return Require(t, given == shape, "input ", index, " is ", FormatDims(given), ", but must be ",
                 FormatDims(shape));
}

}  // namespace tessera::graph::onnx
