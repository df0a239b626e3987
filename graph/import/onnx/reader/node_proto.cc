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

// The parser limits how deep this goes.
void AddNestedTypes(const NodeProto& outer, std::set<std::string>& types) {
  for (const AttributeProto& attribute : outer.attribute()) {
    for (const NodeProto& node : attribute.g().node()) {
      types.insert(TypeOf(node));
      AddNestedTypes(node, types);
    }
  }
}

class NodeReader {
 public:
  explicit NodeReader(TensorReader& tensors) : tensors_(tensors) {}

  absl::StatusOr<Function::Step> ReadStep(const NodeProto& proto) {
    Function::Step step = {
        {proto.name(), TypeOf(proto), ToVector(proto.input()), ToVector(proto.output())}};
    if (proto.op_type().empty())
      return InvalidArgument("the node ", Quote(proto.name()), " has no operator");
    for (const AttributeProto& attribute : proto.attribute())
      TESSERA_RETURN_IF_ERROR(WithContext(Describe(step.node), AddAttribute(attribute, step)));
    return step;
  }

  absl::StatusOr<Function> ReadFunction(const FunctionProto& proto) {
    Function function = {ToVector(proto.input()), ToVector(proto.output())};
    TESSERA_ASSIGN_OR_RETURN(function.defaults, ReadDefaults(proto));
    TESSERA_ASSIGN_OR_RETURN(const auto opset, ReadOpset(proto.opset_import(), proto.node()));
    for (const NodeProto& node : proto.node()) {
      TESSERA_ASSIGN_OR_RETURN(function.steps.emplace_back(), ReadStep(node));
      function.steps.back().node.opset = opset;
      AddNestedTypes(node, function.nested_types);
    }
    return function;
  }

 private:
  absl::Status AddAttribute(const AttributeProto& proto, Function::Step& step) {
    const std::string& name = proto.name();
    const auto named = [&](const absl::Status& status) {
      return WithContext("attribute " + Quote(name), status);
    };
    if (step.node.attributes.contains(name) || step.references.contains(name))
      return named(InvalidArgument("it is given twice"));
    if (!proto.ref_attr_name().empty()) {
      step.references.emplace(name, proto.ref_attr_name());
      return absl::OkStatus();
    }
    absl::StatusOr<Attribute> attribute = ReadAttribute(proto, tensors_);
    if (!attribute.ok()) return named(attribute.status());
    step.node.attributes.emplace(name, *std::move(attribute));
    return absl::OkStatus();
  }

  absl::StatusOr<Attributes> ReadDefaults(const FunctionProto& proto) {
    Function::Step defaults;
    for (const AttributeProto& attribute : proto.attribute_proto()) {
      if (!attribute.ref_attr_name().empty())
        return InvalidArgument("the default of an attribute is not a value");
      TESSERA_RETURN_IF_ERROR(AddAttribute(attribute, defaults));
    }
    return std::move(defaults.node.attributes);
  }

  TensorReader& tensors_;
};

}  // namespace

absl::Status ReadNodes(const ::onnx::ModelProto& proto, TensorReader& tensors, Model& model) {
  TESSERA_ASSIGN_OR_RETURN(const auto opset, ReadOpset(proto.opset_import(), proto.graph().node()));
  model.opset = opset.value_or(kNewestOpset);
  NodeReader reader(tensors);
  for (const NodeProto& node : proto.graph().node()) {
    TESSERA_ASSIGN_OR_RETURN(Function::Step step, reader.ReadStep(node));
    if (!step.references.empty())
      return InvalidArgument(Describe(step.node), " refers to the attribute ",
                             Quote(step.references.begin()->second), ", but is in no function");
    model.nodes.push_back(std::move(step.node));
    AddNestedTypes(node, model.nested_types);
  }
  Functions functions;
  for (const FunctionProto& function : proto.functions()) {
    const std::string name = QualifiedName(function, function.name());
    if (!functions.emplace(name, reader.ReadFunction(function)).second)
      return InvalidArgument("the function ", Quote(name), " is defined twice");
  }
  return InlineFunctions(functions, model);
}

}  // namespace tessera::graph::onnx
