#include "graph/import/onnx/translation.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/escaping.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::graph::onnx {

Translation::Translation(FoldingGraph& graph, const Node& node, int64_t opset,
                         std::span<const Imported> inputs, std::span<const size_t> static_inputs)
    : GraphBuilder(graph, LabelOf(node)),
      node_(node),
      opset_(node.opset.value_or(opset)),
      inputs_(inputs),
      static_inputs_(static_inputs),
      outputs_(node.outputs.size()) {}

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

DataType Translation::Type(const absl::StatusOr<DataType>& type) {
  FailForAnyInputs(type.status());
  return Take(type);
}

void Translation::FailForAnyInputs(const absl::Status& status) {
  if (absl::IsUnimplemented(status)) unsupported_settings_.emplace_back(status.message());
  Fail(status);
}

absl::Status Translation::CheckAttributes() const {
  TESSERA_RETURN_IF_ERROR(status());
  for (const auto& [name, attribute] : node_.attributes) {
    // Before opset 6, this was a hint that inputs may be overwritten.
    if (std::ranges::count(read_attributes_, &attribute) == 0 && name != "consumed_inputs")
      return Unimplemented("the attribute ", Quote(name), " is not supported");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Imported>> Translation::Finish(bool counted) {
  TESSERA_RETURN_IF_ERROR(CheckAttributes());
  const size_t size = outputs_.size();
  std::vector<Imported> results(counted ? 3 * size : size);
  for (size_t i = 0; i < size; ++i) {
    if (!WantsOutput(i)) continue;
    auto& [value, count, axis] = outputs_[i];
    if (!value)
      return Unimplemented("output ", i, ", ", Quote(node_.outputs[i]), ", is not supported");
    results[i] = *std::move(value);
    if (!counted) continue;
    const ValueId none = Constant(HostTensor(DataType::kS64, {0}));
    results[size + i] = count.value_or(none);
    results[2 * size + i] = count ? Scalar(DataType::kS64, static_cast<double>(axis)) : none;
  }
  return results;
}

bool Translation::HasAttribute(const std::string& name) {
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end()) return false;
  read_attributes_.push_back(&found->second);
  return true;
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

Subgraph Translation::Body(const std::string& name) {
  return Find<Subgraph>(name, "a graph", /*required=*/true).value_or(std::make_shared<Model>());
}

bool Translation::HasInput(size_t index) const {
  return index < node_.inputs.size() && !node_.inputs[index].empty();
}

bool Translation::IsStatic(size_t index) const {
  return !HasInput(index) || std::ranges::count(static_inputs_, index) > 0;
}

const Imported& Translation::AnyInput(size_t index) const {
  static const Imported kNothing;
  return index < inputs_.size() ? inputs_[index] : kNothing;
}

ValueId Translation::Input(size_t index) {
  const auto* value = std::get_if<ValueId>(&AnyInput(index));
  if (value == nullptr && ok())
    Fail(InvalidArgument("input ", index, HasInput(index) ? " is not a tensor" : " is missing"));
  return ok() ? *value : Placeholder();
}

std::shared_ptr<const HostTensor> Translation::InputData(size_t index) {
  return HasInput(index) ? StaticData(Input(index)) : nullptr;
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

void Translation::SetAnyOutput(size_t index, Imported value) {
  if (WantsOutput(index)) outputs_[index] = {std::move(value)};
}

void Translation::SetCountedOutput(size_t index, ValueId padded, int64_t axis, ValueId count) {
  if (WantsOutput(index)) outputs_[index] = {padded, count, axis};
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
