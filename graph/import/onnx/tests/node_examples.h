// For tests: one node with constant inputs, translated and then computed by the references.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_TESTS_NODE_EXAMPLES_H_
#define TESSERA_GRAPH_IMPORT_ONNX_TESTS_NODE_EXAMPLES_H_

#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "graph/import/onnx/import.h"
#include "graph/import/onnx/reader/contrib_ops.h"
#include "graph/ir/eval/evaluate.h"
#include "gtest/gtest.h"
#include "reference/reference.h"

namespace tessera::graph::onnx {

inline HostTensor Of(DataType type, const Dims& shape, const std::vector<double>& values) {
  return {type, shape, values};
}
inline HostTensor F(const Dims& shape, const std::vector<double>& values) {
  return Of(DataType::kF32, shape, values);
}
inline HostTensor List(const std::vector<double>& values) {
  return Of(DataType::kS64, {std::ssize(values)}, values);
}
inline HostTensor Zeros(const Dims& shape) { return {DataType::kF32, shape}; }

struct Example {
  std::string type;
  Attributes attributes;
  std::vector<std::optional<HostTensor>> inputs;
  HostTensor result;
  int64_t opset = 23;
  size_t output = 0;  // Which of the node's is the result.
};

inline absl::StatusOr<HostTensor> Compute(const Example& example) {
  Model model = {.opset = example.opset, .outputs = {{"result", example.result.dtype()}}};
  Node node = {.type = example.type, .outputs = {"result"}, .attributes = example.attributes};
  node.outputs.insert(node.outputs.begin(), example.output, "");
  for (const std::optional<HostTensor>& input : example.inputs) {
    node.inputs.push_back(input ? absl::StrCat("input", node.inputs.size()) : "");
    if (input) model.initializers[node.inputs.back()] = std::make_shared<HostTensor>(*input);
  }
  model.nodes = {node};
  ExpandContribOps(model);
  TESSERA_RETURN_IF_ERROR(CheckSupported(model));
  TESSERA_ASSIGN_OR_RETURN(const Graph graph, Import(model, {}, {}, reference::Run));
  return Evaluate(graph, graph.outputs().at("result"), reference::Run);
}

inline void Expect(const Example& example,
                   std::source_location where = std::source_location::current()) {
  const testing::ScopedTrace trace(where.file_name(), static_cast<int>(where.line()), example.type);
  const absl::StatusOr<HostTensor> result = Compute(example);
  ASSERT_TRUE(result.ok()) << result.status();
  ASSERT_EQ(result->dtype(), example.result.dtype());
  ASSERT_EQ(result->shape(), example.result.shape());
  for (int64_t i = 0; i < result->elements(); ++i) {
    if (result->Get(i) == example.result.Get(i)) continue;  // As infinities may be.
    EXPECT_NEAR(result->Get(i), example.result.Get(i), 1e-5) << "element " << i;
  }
}

inline void ExpectError(absl::StatusCode code, const std::string& cause, const Example& example) {
  const absl::Status status = Compute(example).status();
  EXPECT_EQ(status.code(), code) << status;
  EXPECT_NE(status.message().find(cause), std::string::npos) << status;
}

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_TESTS_NODE_EXAMPLES_H_
