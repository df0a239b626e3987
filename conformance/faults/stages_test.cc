// What each stage of a model asks of the driver.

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

// y = x * w * w, where w is twice the identity.
Model TwoLayers() {
  HostTensor w(DataType::kF32, {kWidth, kWidth});
  for (int64_t i = 0; i < kWidth; ++i) w.Set(i * kWidth + i, 2);
  const std::string bytes = Must(onnx::SerializeModel(
      {.opset = 17,
       .inputs = {{"x"}},
       .outputs = {{"y"}},
       .initializers = {{"w", std::make_shared<const HostTensor>(std::move(w))}},
       .nodes = {{"", "MatMul", {"x", "w"}, {"h"}}, {"", "MatMul", {"h", "w"}, {"y"}}}}));
  return Must(
      Model::LoadBytes(TestContext(), std::as_bytes(std::span(bytes)), {.cached_executables = 1}));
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
