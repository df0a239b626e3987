// Inlines the functions that an ONNX model defines for itself.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_READER_FUNCTIONS_H_
#define TESSERA_GRAPH_IMPORT_ONNX_READER_FUNCTIONS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/import/onnx/reader/model.h"

namespace tessera::graph::onnx {

// Limits on inlining. A chain of functions that each call the next twice would otherwise let a
// small file take any amount of memory.
inline constexpr int64_t kMostInlinedNodes = 200'000;  // Calls within functions count too.
inline constexpr int64_t kMostInlinedMebibytes = 256;  // Of names and attributes, not tensors.
inline constexpr int64_t kMaxCallDepth = 100;

struct Function {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes defaults;
  std::vector<Node> nodes;
};

// By the operator name that calls them. A function's error is reported only if a node calls it.
using Functions = std::map<std::string, absl::StatusOr<Function>>;

// Replaces each call with its function's nodes, in subgraphs too.
absl::Status InlineFunctions(const Functions& functions, Model& model);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_READER_FUNCTIONS_H_
