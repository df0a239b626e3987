#include "graph/onnx/model.h"

#include <algorithm>
#include <filesystem>
#include <queue>
#include <utility>

#include "absl/strings/escaping.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/onnx/qlinear_forms.h"
#include "graph/onnx/tensor_proto.h"

namespace tessera::graph::onnx {
namespace {

using ::onnx::AttributeProto;
using ::onnx::GraphProto;
using ::onnx::ModelProto;
using ::onnx::NodeProto;

bool IsDefault(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string TypeOf(const NodeProto& node) {
  return IsDefault(node.domain()) ? node.op_type()
                                  : absl::StrCat(node.domain(), ".", node.op_type());
}

template <typename Field>
std::vector<typename Field::value_type> ToVector(const Field& field) {
  return {field.begin(), field.end()};
}

absl::StatusOr<int64_t> ReadOpset(const ModelProto& proto) {
  for (const auto& opset : proto.opset_import()) {
    if (!IsDefault(opset.domain())) continue;
    if (opset.version() >= kOldestOpset && opset.version() <= kNewestOpset) return opset.version();
    return Unimplemented("opset ", opset.version(), " is not supported, only ", kOldestOpset,
                         " to ", kNewestOpset);
  }
  for (const NodeProto& node : proto.graph().node()) {
    if (IsDefault(node.domain())) return InvalidArgument("it names no opset for its operators");
  }
  return kNewestOpset;
}

absl::Status ReadPort(const ::onnx::ValueInfoProto& proto, Port& port) {
  port.name = proto.name();
  if (proto.type().value_case() == ::onnx::TypeProto::VALUE_NOT_SET)
    return InvalidArgument("it has no type");
  if (!proto.type().has_tensor_type())
    return Unimplemented("sequences, maps, optionals and sparse tensors are not supported");
  const auto& type = proto.type().tensor_type();
  TESSERA_ASSIGN_OR_RETURN(port.dtype, DataTypeOf(type.elem_type()));
  if (!type.has_shape()) return absl::OkStatus();
  port.shape.emplace();
  Dims least;
  for (const auto& dim : type.shape().dim()) {
    // Some exporters write -1 for a size that is not known.
    const int64_t size = dim.has_dim_value() ? dim.dim_value() : -1;
    port.shape->push_back({size, dim.dim_param()});
    least.push_back(size == -1 ? 1 : size);
  }
  return CheckShape(least);
}

absl::StatusOr<Attribute> ReadAttribute(const AttributeProto& proto, const std::string& path) {
  switch (proto.type()) {
    case AttributeProto::UNDEFINED:
      return InvalidArgument("it has no type");
    case AttributeProto::INT:
      return Attribute(proto.i());
    case AttributeProto::FLOAT:
      return Attribute(proto.f());
    case AttributeProto::STRING:
      return Attribute(proto.s());
    case AttributeProto::INTS:
      return Attribute(ToVector(proto.ints()));
    case AttributeProto::FLOATS:
      return Attribute(ToVector(proto.floats()));
    case AttributeProto::STRINGS:
      return Attribute(ToVector(proto.strings()));
    case AttributeProto::TENSOR: {
      absl::StatusOr<HostTensor> tensor = FromProto(proto.t(), path);
      if (tensor.ok()) return Attribute(std::make_shared<const HostTensor>(*std::move(tensor)));
      if (absl::IsUnimplemented(tensor.status())) return Attribute(tensor.status());
      return tensor.status();
    }
    default:
      return Attribute(Unimplemented("the kind ", AttributeProto::AttributeType_Name(proto.type()),
                                     " is not supported"));
  }
}

// The parser limits how deep this goes.
void AddNestedTypes(const NodeProto& outer, std::set<std::string>& types) {
  for (const AttributeProto& attribute : outer.attribute()) {
    for (const NodeProto& node : attribute.g().node()) {
      types.insert(TypeOf(node));
      AddNestedTypes(node, types);
    }
  }
}

absl::StatusOr<Node> ReadNode(const NodeProto& proto, const std::string& path) {
  Node node = {proto.name(), TypeOf(proto), ToVector(proto.input()), ToVector(proto.output())};
  if (proto.op_type().empty())
    return InvalidArgument("the node ", Quote(node.name), " has no operator");
  for (const AttributeProto& entry : proto.attribute()) {
    absl::StatusOr<Attribute> attribute = node.attributes.contains(entry.name())
                                              ? InvalidArgument("it is given twice")
                                              : ReadAttribute(entry, path);
    if (!attribute.ok())
      return WithContext(absl::StrCat(Describe(node), ": attribute ", Quote(entry.name())),
                         attribute.status());
    node.attributes.emplace(entry.name(), *std::move(attribute));
  }
  return node;
}

// For each value, the node that gives it, if a node does.
using Producers = std::map<std::string, std::optional<size_t>>;

absl::StatusOr<Producers> FindProducers(const Model& model) {
  Producers producers;
  const auto define = [&](const std::string& name, std::optional<size_t> node) {
    if (name.empty())
      return node ? absl::OkStatus() : InvalidArgument("an input or initializer has no name");
    if (producers.emplace(name, node).second) return absl::OkStatus();
    return InvalidArgument("the value ", Quote(name), " is defined twice");
  };
  for (const Port& port : model.inputs) TESSERA_RETURN_IF_ERROR(define(port.name, {}));
  for (const auto& [name, data] : model.initializers) TESSERA_RETURN_IF_ERROR(define(name, {}));
  for (size_t i = 0; i < model.nodes.size(); ++i) {
    for (const std::string& name : model.nodes[i].outputs) TESSERA_RETURN_IF_ERROR(define(name, i));
  }
  for (const Port& port : model.outputs) {
    if (!producers.contains(port.name))
      return InvalidArgument("the output ", Quote(port.name), " is never defined");
  }
  return producers;
}

// Nodes that are in order already stay so.
absl::Status SortNodes(Model& model) {
  TESSERA_ASSIGN_OR_RETURN(const Producers producers, FindProducers(model));
  std::vector<std::vector<size_t>> readers(model.nodes.size());
  std::vector<int> awaited(model.nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < model.nodes.size(); ++i) {
    for (const std::string& name : model.nodes[i].inputs) {
      if (name.empty()) continue;
      const auto found = producers.find(name);
      if (found == producers.end())
        return InvalidArgument(Describe(model.nodes[i]), " reads ", Quote(name),
                               ", which is never defined");
      if (!found->second) continue;
      readers[*found->second].push_back(i);
      ++awaited[i];
    }
    if (awaited[i] == 0) ready.push(i);
  }
  std::vector<Node> sorted;
  while (!ready.empty()) {
    const size_t next = ready.top();
    ready.pop();
    sorted.push_back(std::move(model.nodes[next]));
    for (const size_t reader : readers[next]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  for (size_t i = 0; i < awaited.size(); ++i) {
    if (awaited[i] > 0) return InvalidArgument(Describe(model.nodes[i]), " depends on a cycle");
  }
  model.nodes = std::move(sorted);
  return absl::OkStatus();
}

void NoteDataFile(const ::onnx::TensorProto& tensor, const std::string& path, Model& model) {
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == "location")
      model.data_files.insert(std::filesystem::path(path).replace_filename(entry.value()));
  }
}

absl::Status ReadInitializers(GraphProto& graph, const std::string& path, Model& model) {
  if (graph.sparse_initializer_size() > 0)
    return Unimplemented("sparse initializers are not supported");
  for (::onnx::TensorProto& proto : *graph.mutable_initializer()) {
    absl::StatusOr<HostTensor> tensor = FromProto(proto, path);
    TESSERA_RETURN_IF_ERROR(WithContext("initializer " + Quote(proto.name()), tensor.status()));
    if (!model.initializers
             .emplace(proto.name(), std::make_shared<const HostTensor>(*std::move(tensor)))
             .second) {
      return InvalidArgument("the value ", Quote(proto.name()), " is defined twice");
    }
    NoteDataFile(proto, path, model);
    proto = {};  // So that the weights are not all held twice.
  }
  return absl::OkStatus();
}

absl::Status Read(const std::string& path, const NodeCheck& check_nodes, Model& model) {
  ModelProto proto;
  TESSERA_RETURN_IF_ERROR(ParseFile(path, "model", proto));
  if (proto.graph().output().empty())
    return InvalidArgument("it is not an ONNX model: it has no graph with outputs");
  TESSERA_ASSIGN_OR_RETURN(model.opset, ReadOpset(proto));
  GraphProto& graph = *proto.mutable_graph();
  for (const NodeProto& node : graph.node()) {
    TESSERA_ASSIGN_OR_RETURN(model.nodes.emplace_back(), ReadNode(node, path));
    AddNestedTypes(node, model.nested_types);
    for (const AttributeProto& attribute : node.attribute())
      NoteDataFile(attribute.t(), path, model);
  }
  ExpandQLinearForms(model);
  if (check_nodes) TESSERA_RETURN_IF_ERROR(check_nodes(model));
  TESSERA_RETURN_IF_ERROR(ReadInitializers(graph, path, model));
  for (const auto& port : graph.input()) {
    if (model.initializers.contains(port.name())) continue;
    TESSERA_RETURN_IF_ERROR(
        WithContext("input " + Quote(port.name()), ReadPort(port, model.inputs.emplace_back())));
  }
  for (const auto& port : graph.output()) {
    TESSERA_RETURN_IF_ERROR(
        WithContext("output " + Quote(port.name()), ReadPort(port, model.outputs.emplace_back())));
  }
  return SortNodes(model);
}

}  // namespace

std::string Describe(const Node& node) {
  return absl::StrCat(
      absl::CHexEscape(node.type), " node ",
      Quote(node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name));
}

absl::StatusOr<Model> ReadModel(const std::string& path, const NodeCheck& check_nodes) {
  Model model;
  TESSERA_RETURN_IF_ERROR(WithContext(path, Read(path, check_nodes, model)));
  return model;
}

}  // namespace tessera::graph::onnx
