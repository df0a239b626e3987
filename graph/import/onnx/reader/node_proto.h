// From ONNX's messages to nodes. Only the reader may include this.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_READER_NODE_PROTO_H_
#define TESSERA_GRAPH_IMPORT_ONNX_READER_NODE_PROTO_H_

#include <string>

#include "absl/status/status.h"
#include "graph/import/onnx/reader/model.h"
#include "third_party/onnx.pb.h"

namespace tessera::graph::onnx {

// Gives `model` its opset, and its nodes with the functions inlined. `path` holds the message.
absl::Status ReadNodes(const ::onnx::ModelProto& proto, const std::string& path, Model& model);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_READER_NODE_PROTO_H_
