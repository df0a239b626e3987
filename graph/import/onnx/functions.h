// A model's own functions, and their inlining.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_FUNCTIONS_H_
#define TESSERA_GRAPH_IMPORT_ONNX_FUNCTIONS_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/import/onnx/model.h"

namespace tessera::graph::onnx {

// Functions that each call the next twice let a small file ask for any amount of memory.
inline constexpr int64_t kMostInlinedNodes = 200'000;  // Calls within functions count too.
inline constexpr int64_t kMostInlinedMebibytes = 256;  // Of names and attributes, not tensors.
inline constexpr int64_t kDeepestCall = 100;

struct Function {
  struct Step {
    Node node;
    // The node's other attributes, each with the name of the function's attribute that it takes.
    std::map<std::string, std::string> references;
  };

  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes defaults;
  std::vector<Step> steps;
  std::set<std::string> nested_types;  // Of the nodes in subgraphs.
};

// By the type of the nodes that call them. An error counts only if a node does.
using Functions = std::map<std::string, absl::StatusOr<Function>>;

// Replaces each call with its function's nodes.
absl::Status InlineFunctions(const Functions& functions, Model& model);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_FUNCTIONS_H_
