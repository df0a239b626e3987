#include <algorithm>
#include <queue>
#include <utility>

#include "absl/strings/escaping.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/import/onnx/reader/contrib_ops.h"
#include "graph/import/onnx/reader/model.h"
#include "graph/import/onnx/reader/node_proto.h"
#include "graph/import/onnx/reader/tensor_proto.h"

namespace tessera::graph::onnx {
namespace {

using ::onnx::GraphProto;
using ::onnx::ModelProto;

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

// A stable topological sort: nodes that are in order already stay so.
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

// An initializer that Tessera cannot represent is skipped if nothing reads it, and is named in
// `ignored`.
absl::Status ReadInitializers(GraphProto& graph, TensorReader& tensors, Model& model,
                              std::set<std::string>& ignored) {
  std::set<std::string> read;
  for (const Node& node : model.nodes) read.insert(node.inputs.begin(), node.inputs.end());
  for (const auto& port : graph.output()) read.insert(port.name());
  const auto add = [&](const std::string& name, absl::StatusOr<HostTensor> tensor) {
    if (absl::IsUnimplemented(tensor.status()) && !read.contains(name)) {
      ignored.insert(name);
      return absl::OkStatus();
    }
    if (!tensor.ok()) return WithContext("initializer " + Quote(name), tensor.status());
    if (model.initializers.emplace(name, std::make_shared<const HostTensor>(*std::move(tensor)))
            .second)
      return absl::OkStatus();
    return InvalidArgument("the value ", Quote(name), " is defined twice");
  };
  for (::onnx::TensorProto& proto : *graph.mutable_initializer()) {
    TESSERA_RETURN_IF_ERROR(add(proto.name(), tensors.Read(proto)));
    proto = {};  // What protobuf did copy must not all be held twice.
  }
  for (const ::onnx::SparseTensorProto& proto : graph.sparse_initializer())
    TESSERA_RETURN_IF_ERROR(add(proto.values().name(), tensors.Read(proto)));
  return absl::OkStatus();
}

absl::Status ReadInput(const ::onnx::ValueInfoProto& proto, Model& model) {
  const auto initializer = model.initializers.find(proto.name());
  if (initializer == model.initializers.end()) {
    TESSERA_RETURN_IF_ERROR(ReadPort(proto, /*needs_type=*/true, model.inputs.emplace_back()));
  } else {
    // Exporters list every weight here, and a fault in such a listing must not refuse the file.
    Port port;
    if (!ReadPort(proto, /*needs_type=*/false, port).ok()) port.shape.reset();
    model.optional_inputs.push_back({port.name, initializer->second->dtype(), port.shape});
  }
  model.input_order.push_back(proto.name());
  return absl::OkStatus();
}

absl::Status Read(TensorReader tensors, const NodeCheck& check_nodes, Model& model) {
  ModelProto proto;
  TESSERA_RETURN_IF_ERROR(tensors.Parse(proto));
  if (proto.graph().output().empty())
    return InvalidArgument("it is not an ONNX model: it has no graph with outputs");
  TESSERA_RETURN_IF_ERROR(ReadNodes(proto, tensors, model));
  ExpandContribOps(model);
  if (check_nodes) TESSERA_RETURN_IF_ERROR(check_nodes(model));
  GraphProto& graph = *proto.mutable_graph();
  std::set<std::string> ignored;
  TESSERA_RETURN_IF_ERROR(ReadInitializers(graph, tensors, model, ignored));
  model.data_files = tensors.data_files();
  for (const auto& port : graph.input()) {
    if (ignored.contains(port.name())) continue;
    TESSERA_RETURN_IF_ERROR(WithContext("input " + Quote(port.name()), ReadInput(port, model)));
  }
  for (const auto& port : graph.output()) {
    TESSERA_RETURN_IF_ERROR(
        WithContext("output " + Quote(port.name()),
                    ReadPort(port, /*needs_type=*/false, model.outputs.emplace_back())));
  }
  return SortNodes(model);
}

}  // namespace

const std::string& LabelOf(const Node& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

std::string Describe(const Node& node) {
  return absl::StrCat(absl::CHexEscape(node.type), " node ", Quote(LabelOf(node)));
}

absl::StatusOr<Model> ReadModel(const std::string& path, const NodeCheck& check_nodes) {
  Model model;
  TESSERA_RETURN_IF_ERROR(WithContext(path, Read(TensorReader(path), check_nodes, model)));
  return model;
}

absl::StatusOr<Model> ReadModelBytes(std::span<const std::byte> bytes,
                                     const NodeCheck& check_nodes) {
  Model model;
  TESSERA_RETURN_IF_ERROR(
      WithContext("the model in memory", Read(TensorReader(bytes), check_nodes, model)));
  return model;
}

}  // namespace tessera::graph::onnx
