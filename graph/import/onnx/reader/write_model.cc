#include <string>
#include <variant>
#include <vector>

#include "core/status.h"
#include "core/text.h"
#include "graph/import/onnx/reader/model.h"
#include "graph/import/onnx/reader/tensor_proto.h"

namespace tessera::graph::onnx {
namespace {

using ::onnx::AttributeProto;

constexpr int64_t kIrVersion = 10;

void WritePort(const Port& port, ::onnx::ValueInfoProto& proto) {
  proto.set_name(port.name);
  if (!port.has_dtype) return;
  auto& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(CodeOf(port.dtype));
  if (!port.shape) return;
  auto& shape = *type.mutable_shape();
  for (const Dimension& dimension : *port.shape) {
    auto& written = *shape.add_dim();
    if (!dimension.symbol.empty()) written.set_dim_param(dimension.symbol);
    if (dimension.size >= 0) written.set_dim_value(dimension.size);
  }
}

absl::Status WriteGraph(const Model& model, ::onnx::GraphProto& graph);

absl::Status WriteAttribute(const std::string& name, const Attribute& value,
                            AttributeProto& proto) {
  proto.set_name(name);
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    proto.set_type(AttributeProto::INT);
    proto.set_i(*integer);
  } else if (const auto* real = std::get_if<float>(&value)) {
    proto.set_type(AttributeProto::FLOAT);
    proto.set_f(*real);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    proto.set_type(AttributeProto::STRING);
    proto.set_s(*text);
  } else if (const auto* integers = std::get_if<std::vector<int64_t>>(&value)) {
    proto.set_type(AttributeProto::INTS);
    proto.mutable_ints()->Add(integers->begin(), integers->end());
  } else if (const auto* body = std::get_if<Subgraph>(&value)) {
    proto.set_type(AttributeProto::GRAPH);
    return WriteGraph(**body, *proto.mutable_g());
  } else {
    return Unimplemented("an attribute of the kind of ", Quote(name), " cannot be written");
  }
  return absl::OkStatus();
}

absl::Status WriteGraph(const Model& model, ::onnx::GraphProto& graph) {
  graph.set_name("model");
  for (const Port& port : model.inputs) WritePort(port, *graph.add_input());
  for (const Port& port : model.outputs) WritePort(port, *graph.add_output());
  for (const auto& [name, data] : model.initializers) {
    TESSERA_ASSIGN_OR_RETURN(const SharedTensor loaded, HostTensor::Load(data));
    *graph.add_initializer() = ToProto(name, *loaded);
  }
  for (const Node& node : model.nodes) {
    ::onnx::NodeProto& written = *graph.add_node();
    written.set_op_type(node.type);
    for (const std::string& input : node.inputs) written.add_input(input);
    for (const std::string& output : node.outputs) written.add_output(output);
    for (const auto& [name, value] : node.attributes)
      TESSERA_RETURN_IF_ERROR(WriteAttribute(name, value, *written.add_attribute()));
  }
  return absl::OkStatus();
}

absl::StatusOr<::onnx::ModelProto> ModelProtoOf(const Model& model) {
  ::onnx::ModelProto proto;
  proto.set_ir_version(kIrVersion);
  proto.add_opset_import()->set_version(model.opset);
  TESSERA_RETURN_IF_ERROR(WriteGraph(model, *proto.mutable_graph()));
  return proto;
}

}  // namespace

absl::Status WriteModel(const std::string& path, const Model& model) {
  TESSERA_ASSIGN_OR_RETURN(const ::onnx::ModelProto proto, ModelProtoOf(model));
  return WriteMessage(path, proto);
}

absl::StatusOr<std::string> SerializeModel(const Model& model) {
  TESSERA_ASSIGN_OR_RETURN(const ::onnx::ModelProto proto, ModelProtoOf(model));
  return proto.SerializeAsString();
}

}  // namespace tessera::graph::onnx
