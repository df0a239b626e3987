// Parses a model without copying its weights, which protobuf's own parser would.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_READER_WIRE_FORMAT_H_
#define TESSERA_GRAPH_IMPORT_ONNX_READER_WIRE_FORMAT_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>

#include "graph/import/onnx/reader/model.h"
#include "third_party/onnx.pb.h"

namespace tessera::graph::onnx {

// A tensor of fewer bytes is copied.
inline constexpr int64_t kLeastBorrowedBytes = int64_t{16} << 10;

// A subgraph lies three messages below its parent. The rest is for its types and tensors.
inline constexpr int kDeepestMessage = 3 * kMaxSubgraphDepth + 32;

// A tensor's raw_data, or its packed float_data or double_data, where it lies in the model's bytes.
struct Payload {
  int field = 0;
  std::span<const std::byte> bytes;
};
using Payloads = std::map<const ::onnx::TensorProto*, Payload>;

// The large payloads go to `payloads` instead of `model`. False if the bytes are malformed.
bool ParseAroundPayloads(std::span<const std::byte> bytes, ::onnx::ModelProto& model,
                         Payloads& payloads);

// Past kMaxSubgraphDepth. The parser cannot tell that from malformed bytes.
bool SubgraphsNestTooDeep(std::span<const std::byte> model);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_READER_WIRE_FORMAT_H_
