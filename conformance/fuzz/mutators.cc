#include "conformance/fuzz/mutators.h"

#include <algorithm>
#include <array>
#include <limits>
#include <random>

#include "absl/strings/str_cat.h"
#include "third_party/onnx.pb.h"

namespace tessera::fuzz {
namespace {

using ::onnx::AttributeProto;
using ::onnx::GraphProto;
using ::onnx::NodeProto;
using ::onnx::TensorProto;

class Dice {
 public:
  explicit Dice(uint32_t seed) : random_(seed) {}

  int Below(int64_t end) { return static_cast<int>(random_() % std::max<int64_t>(end, 1)); }

  // Small, or near a power of two.
  int64_t Integer() {
    if (Below(2) == 0) return Below(12) - 3;
    constexpr std::array kBits = {8, 16, 20, 24, 30, 31, 32, 47, 62, 63};
    const uint64_t near = (uint64_t{1} << kBits[Below(kBits.size())]) + Below(3) - 1;
    return static_cast<int64_t>(Below(4) == 0 ? -near : near);
  }

  float Real() {
    using Limits = std::numeric_limits<float>;
    constexpr std::array kEdges = {Limits::quiet_NaN(),
                                   Limits::infinity(),
                                   -Limits::infinity(),
                                   Limits::max(),
                                   Limits::denorm_min(),
                                   1e-9F,
                                   0.5F,
                                   -0.0F};
    return Below(2) == 0 ? kEdges[Below(kEdges.size())] : static_cast<float>(Integer());
  }

  // Of a repeated field, which gains an element if it has none.
  template <typename Field>
  auto& Element(Field* field) {
    return field->empty() ? *field->Add() : *field->Mutable(Below(field->size()));
  }

  // May drop an element. Returns one to overwrite, which may be new, or else null.
  template <typename Field>
  auto* Edit(Field* field) {
    const int choice = Below(6);
    if (choice == 0 && !field->empty()) {
      field->erase(field->begin() + Below(field->size()));
      return static_cast<decltype(field->Add())>(nullptr);
    }
    return choice == 1 ? field->Add() : &Element(field);
  }

 private:
  std::minstd_rand random_;
};

template <typename T>
void Append(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

// The data always fits the shape.
void MutateTensor(TensorProto& tensor, Dice& dice) {
  if (dice.Below(8) == 0) tensor.set_data_type(dice.Below(17));
  if (dice.Below(3) == 0) {
    if (int64_t* size = dice.Edit(tensor.mutable_dims())) *size = dice.Below(5);
  }
  constexpr std::array kSizes = {1, 4, 1, 1, 2, 2, 4, 8, 1, 1, 2, 8, 4, 8, 8, 16, 2};
  const size_t size = kSizes[tensor.data_type() % kSizes.size()];
  size_t elements = 1;
  for (const int64_t dim : tensor.dims()) elements = std::min<size_t>(elements * dim, 256);
  std::string& data = *tensor.mutable_raw_data();
  data.resize(elements * size);
  std::string value;
  tensor.data_type() == TensorProto::FLOAT ? Append(value, dice.Real())
                                           : Append(value, dice.Integer());
  if (elements > 0) value.copy(&data[dice.Below(static_cast<int64_t>(elements)) * size], size);
}

void MutateAttribute(AttributeProto& attribute, Dice& dice) {
  if (attribute.type() == AttributeProto::UNDEFINED || dice.Below(16) == 0) {
    attribute.set_type(static_cast<AttributeProto::AttributeType>(1 + dice.Below(8)));
  }
  switch (attribute.type()) {
    case AttributeProto::INT:
      return attribute.set_i(dice.Integer());
    case AttributeProto::FLOAT:
      return attribute.set_f(dice.Real());
    case AttributeProto::TENSOR:
      return MutateTensor(*attribute.mutable_t(), dice);
    case AttributeProto::INTS:
      if (int64_t* value = dice.Edit(attribute.mutable_ints())) *value = dice.Integer();
      return;
    case AttributeProto::FLOATS:
      if (float* value = dice.Edit(attribute.mutable_floats())) *value = dice.Real();
      return;
    case AttributeProto::STRINGS:
      if (std::string* value = dice.Edit(attribute.mutable_strings())) *value = "Tanh";
      return;
    default:
      attribute.mutable_s()->insert(dice.Below(std::ssize(attribute.s())), 1,
                                    ".,->ij"[dice.Below(6)]);
  }
}

void MutatePort(::onnx::ValueInfoProto& port, Dice& dice) {
  auto& type = *port.mutable_type()->mutable_tensor_type();
  if (dice.Below(6) == 0) return type.set_elem_type(dice.Below(17));
  if (auto* dim = dice.Edit(type.mutable_shape()->mutable_dim()))
    dim->set_dim_value(dice.Integer());
}

void MutateEdges(const GraphProto& graph, NodeProto& node, Dice& dice) {
  if (dice.Below(4) == 0) {
    if (std::string* name = dice.Edit(node.mutable_output()))
      *name = dice.Below(2) == 0 ? "" : absl::StrCat("v", dice.Below(100));
  } else if (std::string* name = dice.Edit(node.mutable_input())) {
    const int choice = dice.Below(graph.input_size() + 1);
    *name = choice < graph.input_size() ? graph.input(choice).name() : "";
  }
}

// Makes the node a call of a new function that does the same, as no seed has one.
void MoveIntoFunction(NodeProto& node, ::onnx::ModelProto& model) {
  ::onnx::FunctionProto& function = *model.add_functions();
  function.set_domain("local");
  function.set_name(absl::StrCat("f", model.functions_size()));
  *function.mutable_opset_import() = model.opset_import();
  *function.mutable_input() = node.input();
  *function.mutable_output() = node.output();
  NodeProto& inner = *function.add_node() = node;
  for (AttributeProto& attribute : *inner.mutable_attribute())
    attribute.set_ref_attr_name(attribute.name());
  node.set_domain(function.domain());
  node.set_op_type(function.name());
}

}  // namespace

std::string MutateText(absl::string_view text, uint32_t seed) {
  Dice dice(seed);
  std::string result(text);
  const bool number = dice.Below(4) != 0;
  const char* marks = number ? "0123456789" : " ,x";
  const size_t start = result.find_first_of(marks, dice.Below(std::ssize(result)));
  if (start == result.npos) return result;
  const size_t end =
      number ? result.find_first_not_of(marks, start) : result.find_first_of(marks, start + 1);
  const std::string part = result.substr(start, end - start);
  return result.replace(start, part.size(),
                        number               ? absl::StrCat(dice.Integer())
                        : dice.Below(2) == 0 ? ""
                                             : part + part);
}

std::string MutateModel(absl::string_view bytes, uint32_t seed) {
  ::onnx::ModelProto model;
  if (!model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return std::string(bytes);
  Dice dice(seed);
  GraphProto& graph = *model.mutable_graph();
  const bool in_function = !model.functions().empty() && dice.Below(2) == 0;
  NodeProto& node = dice.Element(
      in_function ? dice.Element(model.mutable_functions()).mutable_node() : graph.mutable_node());
  const int choice = dice.Below(11);
  if (choice < 3 && !node.attribute().empty()) {
    if (AttributeProto* attribute = dice.Edit(node.mutable_attribute()))
      MutateAttribute(*attribute, dice);
  } else if (choice < 6 && !graph.initializer().empty()) {
    MutateTensor(dice.Element(graph.mutable_initializer()), dice);
  } else if (choice < 8) {
    MutatePort(dice.Element(graph.mutable_input()), dice);
  } else if (choice == 8) {
    MutateEdges(graph, node, dice);
  } else if (choice == 9) {
    MoveIntoFunction(node, model);
  } else {
    dice.Element(model.mutable_opset_import()).set_version(6 + dice.Below(24));
  }
  return model.SerializeAsString();
}

}  // namespace tessera::fuzz
