#include "conformance/graphs/model_builder.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "conformance/check/graph_reference.h"

namespace tessera::conformance {
namespace {

using enum DataType;

}  // namespace

ModelBuilder::ModelBuilder(Random& random, Floats floats)
    : random_(&random),
      floats_(floats),
      case_{.model = {.opset = kOpset}, .f16 = floats == Floats::kComputedInF16} {}

HostTensor ModelBuilder::Uniform(const Dims& shape, double low, double high, DataType type) {
  HostTensor tensor(type, shape);
  for (int64_t i = 0; i < tensor.elements(); ++i) tensor.Set(i, random_->Real(low, high));
  return tensor;
}

HostTensor ModelBuilder::AdversarialData(const Dims& shape) {
  const double scale = Pick({1.0, 1.0, 1.0, 1.0, 1e-3, 300.0, 300.0, 6e4});
  const double mean = scale == 1 && OneIn(8) ? 100 : 0;
  HostTensor tensor = Uniform(shape, mean - scale, mean + scale);
  if (tensor.elements() == 0) return tensor;
  const auto anywhere = [&] { return Between(0, tensor.elements() - 1); };
  if (OneIn(6)) {
    for (int64_t i = anywhere(); i < tensor.elements(); ++i) tensor.Set(i, 0);
  }
  if (OneIn(4)) tensor.Set(anywhere(), Pick({-1.0, 1.0}) * (floats_ == Floats::kF32 ? 1e6 : 6e4));
  if (OneIn(6)) tensor.Set(anywhere(), Pick({HUGE_VAL, -HUGE_VAL, std::nan("")}));
  return tensor;
}

HostTensor ModelBuilder::AsStored(const HostTensor& data) const {
  return floats_ == Floats::kStoredInF16 && data.dtype() == kF32 ? Converted(data, kF16) : data;
}

ModelBuilder::Value ModelBuilder::Add(const char* prefix, const HostTensor& data) {
  Value name = absl::StrCat(prefix, values_.size());
  values_[name] = std::make_shared<HostTensor>(data);
  return name;
}

ModelBuilder::Value ModelBuilder::Input(const HostTensor& data) {
  Value name = Add("x", Converted(AsStored(data), data.dtype()));
  case_.AddInput(name, AsStored(data));
  return name;
}

ModelBuilder::Value ModelBuilder::Constant(const HostTensor& data) {
  Value name = Add("c", Converted(AsStored(data), data.dtype()));
  case_.model.initializers[name] = std::make_shared<HostTensor>(AsStored(data));
  return name;
}

ModelBuilder::Value ModelBuilder::Scalar(double number, DataType type) {
  return Constant(HostTensor(type, {}, {&number, 1}));
}

ModelBuilder::Value ModelBuilder::Integers(const Dims& numbers) {
  return Constant(
      HostTensor(kS64, {std::ssize(numbers)}, std::vector<double>(numbers.begin(), numbers.end())));
}

ModelBuilder::Value ModelBuilder::Apply(const std::string& type, const std::vector<Value>& inputs,
                                        const Attributes& attributes, int outputs) {
  graph::onnx::Node node = {.type = type, .inputs = inputs, .attributes = attributes};
  GraphCase alone = {.model = {.opset = kOpset}};
  for (const Value& input : inputs) {
    if (!input.empty()) alone.model.initializers[input] = values_.at(input);
  }
  for (int i = 0; i < outputs; ++i) {
    node.outputs.push_back(Add("v", HostTensor(kF32, {1, 1, 1, 1})));
    alone.model.outputs.push_back(AnyOutput(node.outputs.back()));
  }
  alone.model.nodes = {node};
  case_.model.nodes.push_back(node);
  const absl::StatusOr<HostTensors> results = alone.Expected();
  ok_ &= results.ok();
  if (ok_) {
    for (const auto& [name, data] : *results) values_[name] = std::make_shared<HostTensor>(data);
  }
  return node.outputs.back();
}

double ModelBuilder::GreatestMagnitude(const Value& value) const {
  const HostTensor& data = DataOf(value);
  double greatest = 0;
  for (int64_t i = 0; i < data.elements(); ++i) {
    if (std::isfinite(data.Get(i))) greatest = std::max(greatest, std::abs(data.Get(i)));
  }
  return greatest;
}

GraphCase ModelBuilder::Finish(const std::vector<Value>& outputs) const {
  GraphCase result = case_;
  for (const Value& output : std::set(outputs.begin(), outputs.end()))
    result.model.outputs.push_back(AnyOutput(output));
  result.Prune();
  return result;
}

}  // namespace tessera::conformance
