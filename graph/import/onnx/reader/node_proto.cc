#include "graph/import/onnx/reader/node_proto.h"

#include <optional>
#include <utility>
#include <vector>

#include "core/status.h"
#include "core/text.h"
#include "graph/import/onnx/reader/functions.h"
#include "graph/import/onnx/reader/tensor_proto.h"

namespace tessera::graph::onnx {
namespace {

using ::onnx::AttributeProto;
using ::onnx::FunctionProto;
using ::onnx::NodeProto;

bool IsDefault(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

template <typename Proto>
std::string QualifiedName(const Proto& proto, const std::string& name) {
  if (IsDefault(proto.domain())) return name;
  const std::string& overload = proto.overload();
  return absl::StrCat(proto.domain(), ".", name, overload.empty() ? "" : ":", overload);
}

std::string TypeOf(const NodeProto& node) { return QualifiedName(node, node.op_type()); }

template <typename Field>
std::vector<typename Field::value_type> ToVector(const Field& field) {
  return {field.begin(), field.end()};
}

// The opset of the default domain, or nothing if that is neither imported nor needed. Converters
// may import it twice, and then the highest counts.
template <typename Imports, typename Nodes>
absl::StatusOr<std::optional<int64_t>> ReadOpset(const Imports& imports, const Nodes& nodes) {
  std::optional<int64_t> highest;
  for (const auto& opset : imports) {
    if (IsDefault(opset.domain()) && (!highest || opset.version() > *highest))
      highest = opset.version();
  }
  if (highest) {
    if (*highest >= kOldestOpset && *highest <= kNewestOpset) return highest;
    return Unimplemented("opset ", *highest, " is not supported, only ", kOldestOpset, " to ",
                         kNewestOpset);
  }
  for (const NodeProto& node : nodes) {
    if (IsDefault(node.domain())) return InvalidArgument("it names no opset for its operators");
  }
  return std::nullopt;
}

// The oldest files leave the type out, and the field that is filled tells it.
AttributeProto::AttributeType KindOf(const AttributeProto& proto) {
  if (proto.type() != AttributeProto::UNDEFINED) return proto.type();
  if (proto.has_i()) return AttributeProto::INT;
  if (proto.has_f()) return AttributeProto::FLOAT;
  if (proto.has_s()) return AttributeProto::STRING;
  if (proto.has_t()) return AttributeProto::TENSOR;
  if (proto.has_g()) return AttributeProto::GRAPH;
  if (proto.floats_size() > 0) return AttributeProto::FLOATS;
  return proto.strings_size() > 0 ? AttributeProto::STRINGS : AttributeProto::INTS;
}

absl::StatusOr<Attribute> TensorAttribute(absl::StatusOr<HostTensor> tensor) {
  if (tensor.ok()) return Attribute(std::make_shared<const HostTensor>(*std::move(tensor)));
  if (absl::IsUnimplemented(tensor.status())) return Attribute(tensor.status());
  return tensor.status();
}

absl::StatusOr<Attribute> ReadAttribute(const AttributeProto& proto, TensorReader& tensors) {
  switch (KindOf(proto)) {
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
    case AttributeProto::TENSOR:
      return TensorAttribute(tensors.Read(proto.t()));
    case AttributeProto::SPARSE_TENSOR:
      return TensorAttribute(tensors.Read(proto.sparse_tensor()));
    default:
      return Attribute(Unimplemented("the kind ", AttributeProto::AttributeType_Name(KindOf(proto)),
                                     " is not supported"));
  }
}

// Nothing depends on what a subgraph declares, but for the shape of a loop's result after no
// iterations. So a port that cannot be represented is just a name.
Port SubgraphPort(const ::onnx::ValueInfoProto& proto) {
  Port port;
  if (ReadPort(proto, /*needs_type=*/false, port).ok()) return port;
  return {.name = proto.name(), .has_dtype = false};
}

// The parser limits how deep its recursion goes.
class NodeReader {
 public:
  // `opset` is that of the function whose nodes it reads.
  NodeReader(TensorReader& tensors, std::optional<int64_t> opset)
      : tensors_(tensors), opset_(opset) {}

  template <typename Protos>
  absl::StatusOr<std::vector<Node>> ReadAll(const Protos& protos) {
    std::vector<Node> nodes;
    for (const NodeProto& proto : protos) {
      if (proto.op_type().empty())
        return InvalidArgument("the node ", Quote(proto.name()), " has no operator");
      Node node = {proto.name(), TypeOf(proto), ToVector(proto.input()), ToVector(proto.output()),
                   {},           opset_};
      if (const absl::Status status = ReadAttributes(proto.attribute(), node.attributes);
          !status.ok())
        return WithContext(Describe(node), status);
      nodes.push_back(std::move(node));
    }
    return nodes;
  }

  template <typename Protos>
  absl::Status ReadAttributes(const Protos& protos, Attributes& attributes) {
    for (const AttributeProto& proto : protos) {
      absl::StatusOr<Attribute> attribute =
          attributes.contains(proto.name()) ? InvalidArgument("it is given twice") : Read(proto);
      if (!attribute.ok())
        return WithContext("attribute " + Quote(proto.name()), attribute.status());
      attributes.emplace(proto.name(), *std::move(attribute));
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Attribute> Read(const AttributeProto& proto) {
    if (!proto.ref_attr_name().empty()) return Attribute(AttributeReference{proto.ref_attr_name()});
    if (KindOf(proto) != AttributeProto::GRAPH) return ReadAttribute(proto, tensors_);
    auto graph = std::make_shared<Model>();
    TESSERA_RETURN_IF_ERROR(ReadSubgraph(proto.g(), *graph));
    return Attribute(Subgraph(std::move(graph)));
  }

  absl::Status ReadSubgraph(const ::onnx::GraphProto& proto, Model& graph) {
    TESSERA_ASSIGN_OR_RETURN(graph.nodes, ReadAll(proto.node()));
    std::set<std::string> initialized;
    // As Constant nodes, they are renamed and checked like any other node.
    const auto add = [&](const std::string& name, absl::StatusOr<HostTensor> tensor) {
      absl::StatusOr<Attribute> value = TensorAttribute(std::move(tensor));
      if (!value.ok()) return WithContext("initializer " + Quote(name), value.status());
      graph.nodes.push_back({"", "Constant", {}, {name}, {{"value", *std::move(value)}}, opset_});
      initialized.insert(name);
      return absl::OkStatus();
    };
    for (const auto& tensor : proto.initializer())
      TESSERA_RETURN_IF_ERROR(add(tensor.name(), tensors_.Read(tensor)));
    for (const auto& tensor : proto.sparse_initializer())
      TESSERA_RETURN_IF_ERROR(add(tensor.values().name(), tensors_.Read(tensor)));
    for (const auto& port : proto.input()) {
      if (!initialized.contains(port.name())) graph.inputs.push_back(SubgraphPort(port));
    }
    for (const auto& port : proto.output()) graph.outputs.push_back(SubgraphPort(port));
    return absl::OkStatus();
  }

  TensorReader& tensors_;
  std::optional<int64_t> opset_;
};

absl::StatusOr<Function> ReadFunction(const FunctionProto& proto, TensorReader& tensors) {
  Function function = {ToVector(proto.input()), ToVector(proto.output())};
  TESSERA_ASSIGN_OR_RETURN(const auto opset, ReadOpset(proto.opset_import(), proto.node()));
  NodeReader reader(tensors, opset);
  TESSERA_RETURN_IF_ERROR(reader.ReadAttributes(proto.attribute_proto(), function.defaults));
  for (const auto& [name, value] : function.defaults) {
    if (std::holds_alternative<AttributeReference>(value))
      return InvalidArgument("the default of an attribute is not a value");
  }
  TESSERA_ASSIGN_OR_RETURN(function.nodes, reader.ReadAll(proto.node()));
  return function;
}

}  // namespace

absl::Status ReadPort(const ::onnx::ValueInfoProto& proto, bool needs_type, Port& port) {
  port.name = proto.name();
  if (proto.type().value_case() != ::onnx::TypeProto::VALUE_NOT_SET &&
      !proto.type().has_tensor_type())
    return Unimplemented("sequences, maps, optionals and sparse tensors are not supported");
  const auto& type = proto.type().tensor_type();
  port.has_dtype = type.elem_type() != ::onnx::TensorProto::UNDEFINED;
  if (port.has_dtype) {
    TESSERA_ASSIGN_OR_RETURN(port.dtype, DataTypeOf(type.elem_type()));
  } else if (needs_type) {
    return InvalidArgument("it has no type");
  }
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

absl::Status ReadNodes(const ::onnx::ModelProto& proto, TensorReader& tensors, Model& model) {
  TESSERA_ASSIGN_OR_RETURN(const auto opset, ReadOpset(proto.opset_import(), proto.graph().node()));
  model.opset = opset.value_or(kNewestOpset);
  TESSERA_ASSIGN_OR_RETURN(model.nodes, NodeReader(tensors, {}).ReadAll(proto.graph().node()));
  Functions functions;
  for (const FunctionProto& function : proto.functions()) {
    const std::string name = QualifiedName(function, function.name());
    if (!functions.emplace(name, ReadFunction(function, tensors)).second)
      return InvalidArgument("the function ", Quote(name), " is defined twice");
  }
  return InlineFunctions(functions, model);
}

}  // namespace tessera::graph::onnx
