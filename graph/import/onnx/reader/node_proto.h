// Converts ONNX's protobuf nodes to the plain structs of model.h. Only this folder may include it.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_READER_NODE_PROTO_H_
#define TESSERA_GRAPH_IMPORT_ONNX_READER_NODE_PROTO_H_

#include "absl/status/status.h"
#include "graph/import/onnx/reader/model.h"
#include "graph/import/onnx/reader/tensor_proto.h"
#include "third_party/onnx.pb.h"

namespace tessera::graph::onnx {

absl::Status ReadPort(const ::onnx::ValueInfoProto& proto, bool needs_type, Port& port);

// Gives `model` its opset, and its nodes with the functions inlined.
absl::Status ReadNodes(const ::onnx::ModelProto& proto, TensorReader& tensors, Model& model);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_READER_NODE_PROTO_H_
