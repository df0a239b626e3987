#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "core/status.h"
#include "core/text.h"
#include "graph/import/onnx/reader/contrib_ops.h"
#include "graph/import/onnx/reader/model.h"
#include "graph/import/onnx/reader/node_proto.h"
#include "graph/import/onnx/reader/subgraphs.h"
#include "graph/import/onnx/reader/tensor_proto.h"

namespace tessera::graph::onnx {
namespace {

using ::onnx::GraphProto;
using ::onnx::ModelProto;

void ExpandContribOpsEverywhere(Model& model) {
  ExpandContribOps(model);
  for (Node& node : model.nodes) {
    RewriteSubgraphs(node, [&](Model& body) {
      body.opset = model.opset;
      ExpandContribOpsEverywhere(body);
      return absl::OkStatus();
    }).IgnoreError();
  }
}

// An initializer that Tessera cannot represent is skipped if nothing reads it, and is named in
// `ignored`.
absl::Status ReadInitializers(GraphProto& graph, TensorReader& tensors, Model& model,
                              std::set<std::string>& ignored) {
  std::set<std::string> read;
  ForEachGraph(model, [&](const Model& part) {
    for (const Node& node : part.nodes) read.insert(node.inputs.begin(), node.inputs.end());
    for (const Port& port : part.outputs) read.insert(port.name);
  });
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
  ExpandContribOpsEverywhere(model);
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
