// How a new node is checked, and what its outputs are. Graph and the passes' Rewriter share it.

#ifndef TESSERA_GRAPH_IR_INFERENCE_H_
#define TESSERA_GRAPH_IR_INFERENCE_H_

#include <string>

#include "absl/status/statusor.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera::graph {

struct Inference {
  Operator op;          // With its defaults filled in.
  TensorInfos outputs;  // Dense.
};

// Checks the operator's rules. Those in `outputs` give only their type and quantization.
absl::StatusOr<Inference> InferNode(const Operator& op, TensorInfos inputs,
                                    const TensorInfos& outputs);

// The name of the value that a node writes to `slot`.
std::string OutputName(const std::string& node, const std::string& slot);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IR_INFERENCE_H_
