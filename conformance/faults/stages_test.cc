// What each stage of a model asks of the driver.

#include <array>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "conformance/faults/fault_injection.h"
#include "graph/import/onnx/reader/model.h"
#include "graph/model/model.h"

namespace tessera::graph {
namespace {

constexpr int64_t kWidth = 256;
using Calls = std::map<std::string, int>;

SharedTensor Scaling(double factor) {
  HostTensor w(DataType::kF32, {kWidth, kWidth});
  for (int64_t i = 0; i < kWidth; ++i) w.Set(i * kWidth + i, factor);
  return std::make_shared<const HostTensor>(std::move(w));
}

Model WithOneShapeKept(const onnx::Model& source) {
  const std::string bytes = Must(onnx::SerializeModel(source));
  return Must(
      Model::LoadBytes(TestContext(), std::as_bytes(std::span(bytes)), {.cached_executables = 1}));
}

// y = 4 x.
Model TwoLayers() {
  return WithOneShapeKept(
      {.opset = 17,
       .inputs = {{"x"}},
       .outputs = {{"y"}},
       .initializers = {{"w", Scaling(2)}},
       .nodes = {{"", "MatMul", {"x", "w"}, {"h"}}, {"", "MatMul", {"h", "w"}, {"y"}}}});
}

Calls CallsOfRun(Model& model, const Tensor& x, const Tensor& y) {
  Calls calls;
  shim::SetFailurePolicy([&](const char* call) { return ++calls[call] < 0; });
  Must(model.RunOnDevice({{"x", x}}, {{"y", y}}));
  shim::SetFailurePolicy(nullptr);
  EXPECT_EQ(ValuesOf(y).back(), 4 * ValuesOf(x).back());
  return calls;
}

TEST(Stages, ANewShapeUploadsNothingAndARepeatedOneOnlyEnqueues) {
  Model model = TwoLayers();
  const auto rows = [](int64_t count) { return IotaTensor(TestContext(), {count, kWidth}); };
  EXPECT_EQ(CallsOfRun(model, rows(23), rows(23))["clEnqueueWriteBuffer"], 1);

  const Tensor x = rows(19);
  const Tensor y = rows(19);
  Calls new_shape = CallsOfRun(model, x, y);
  Calls repeated = CallsOfRun(model, x, y);
  for (const char* call : {"clCreateBuffer", "clEnqueueWriteBuffer", "clFinish", "clWaitForEvents"})
    EXPECT_EQ(new_shape[call] + repeated[call], 0) << call;
  EXPECT_EQ(new_shape["clEnqueueNDRangeKernel"], repeated["clEnqueueNDRangeKernel"]);
  EXPECT_EQ(repeated["clCreateKernel"] + repeated["clSetKernelArg"], 0);
}

TEST(Stages, TheWeightsOfARareBranchOutliveItsShape) {
  const auto product = [](const char* weights, const char* y) {
    return std::make_shared<const onnx::Model>(
        onnx::Model{.outputs = {{y}}, .nodes = {{"", "MatMul", {"x", weights}, {y}}}});
  };
  const onnx::Attributes branches = {{"then_branch", product("rare", "a")},
                                     {"else_branch", product("usual", "b")}};
  Model model =
      WithOneShapeKept({.opset = 17,
                        .inputs = {{"x"}, {"first", DataType::kBool, std::vector<Dimension>()}},
                        .outputs = {{"y"}},
                        .initializers = {{"rare", Scaling(2)}, {"usual", Scaling(3)}},
                        .nodes = {{"", "If", {"first"}, {"y"}, branches}}});
  const auto uploads = [&](bool first, int64_t rows) {
    const Tensors inputs = {{"x", IotaTensor(TestContext(), {rows, kWidth})},
                            {"first", Must(Tensor::Copy(TestContext(), std::array{first}, {}))}};
    int count = 0;
    shim::SetFailurePolicy([&](const std::string& call) {
      count += static_cast<int>(call == "clEnqueueWriteBuffer");
      return false;
    });
    const Tensor y = Must(model.RunOnDevice(inputs)).at("y");
    shim::SetFailurePolicy(nullptr);
    EXPECT_EQ(ValuesOf(y).front(), first ? 2 : 3);
    return count;
  };
  EXPECT_EQ(uploads(true, 23), 1);
  EXPECT_EQ(uploads(false, 23), 1);
  EXPECT_EQ(uploads(false, 19), 0);
  EXPECT_EQ(uploads(true, 23), 0);
}

TEST(Stages, ADroppedShapeLeavesNothingOnTheDevice) {
  Model model = TwoLayers();
  std::vector<int64_t> references;
  for (const int64_t rows : {23, 19, 21, 23, 19}) {
    Must(model.Run({{"x", HostTensor(DataType::kF32, {rows, kWidth})}}));
    references.push_back(shim::LiveReferences());
  }
  EXPECT_EQ(references[4], references[1]);
}

}  // namespace
}  // namespace tessera::graph
