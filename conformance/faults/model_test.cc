#include "graph/model/model.h"

#include <fstream>
#include <vector>

#include "conformance/check/model_check.h"
#include "conformance/faults/fault_injection.h"
#include "third_party/onnx.pb.h"

namespace tessera::graph {
namespace {

void AddNode(::onnx::GraphProto& graph, const char* type, const std::vector<std::string>& inputs,
             const char* output) {
  ::onnx::NodeProto& node = *graph.add_node();
  node.set_op_type(type);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output);
}

// y = -(x * -w). The inner negation runs on the device while the model compiles.
void WriteModel(const std::string& path) {
  ::onnx::ModelProto model;
  model.add_opset_import()->set_version(13);
  ::onnx::GraphProto& graph = *model.mutable_graph();
  for (const auto& [port, name] : {std::pair{graph.add_input(), "x"}, {graph.add_output(), "y"}}) {
    port->set_name(name);
    port->mutable_type()->mutable_tensor_type()->set_elem_type(::onnx::TensorProto::FLOAT);
  }
  ::onnx::TensorProto& w = *graph.add_initializer();
  w.set_name("w");
  w.set_data_type(::onnx::TensorProto::FLOAT);
  for (const int size : {2, 2}) w.add_dims(size);
  for (const float value : Iota(4)) w.add_float_data(value);
  AddNode(graph, "Neg", {"w"}, "weights");
  AddNode(graph, "MatMul", {"x", "weights"}, "product");
  AddNode(graph, "Neg", {"product"}, "y");
  std::ofstream(path, std::ios::binary) << model.SerializeAsString();
}

TEST(FailingCalls, CompilingAndRunningAModel) {
  WriteModel(ScratchPath());
  const HostTensor x(DataType::kF32, {2, 2}, std::vector<double>{1, 10, 100, 1000});
  const FailedCalls calls = InjectEachFault([&]() -> Attempt {
    return [&, model = Must(Model::Load(TestContext(), ScratchPath()))]() mutable -> absl::Status {
      TESSERA_ASSIGN_OR_RETURN(const HostTensors outputs, model.Run({{"x", x}}));
      std::vector<double> y(4);
      outputs.at("y").GetRun(0, 1, y);
      EXPECT_THAT(y, testing::ElementsAre(31, 42, 3100, 4200));
      return absl::OkStatus();
    };
  });
  EXPECT_THAT(calls.reported, testing::IsSupersetOf(
                                  {"clCreateBuffer", "clCreateKernel", "clEnqueueNDRangeKernel"}));
  EXPECT_THAT(calls.tolerated, testing::IsEmpty());
}

TEST(Drivers, AModelsCheckFailsAStandInForAKernelThatDoesNotBuild) {
  WriteModel(ScratchPath());
  const HostTensors inputs = {{"x", HostTensor(DataType::kF32, {64, 2})}};
  const Context uncached = Must(Context::Wrap(TestContext().queue(), {.cache_directory = ""}));
  const Plan usual =
      Must(Must(Model::Load(TestContext(), ScratchPath())).Prepare(inputs))->steps().front().plan;
  const std::string& refused = usual.recipe().launches.back().kernel.text;
  const shim::ScopedQuirks scoped_quirks(
      {.refuses = [&](const std::string& text) { return text.starts_with(refused); }});
  Model model = Must(Model::Load(uncached, ScratchPath()));
  const conformance::Result strict = Must(conformance::CheckModel(model, inputs)).front();
  EXPECT_EQ(strict.outcome, conformance::Outcome::kFailed);
  EXPECT_THAT(strict.message, testing::HasSubstr("CL_BUILD_PROGRAM_FAILURE"));
  EXPECT_EQ(Must(conformance::CheckModel(model, inputs, {.strict = false})).front().outcome,
            conformance::Outcome::kPassed);
}

}  // namespace
}  // namespace tessera::graph
