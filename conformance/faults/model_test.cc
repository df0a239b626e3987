#include "graph/model/model.h"

#include <fstream>
#include <memory>
#include <vector>

#include "absl/strings/match.h"
#include "conformance/check/model_check.h"
#include "conformance/faults/fault_injection.h"
#include "graph/import/onnx/reader/model.h"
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
  const shim::ScopedQuirks scoped_quirks({.refuses = [&](const std::string& text) {
    return absl::StrContains(text, refused.substr(refused.find("(\n")));
  }});
  Model model = Must(Model::Load(uncached, ScratchPath()));
  const conformance::Result strict = Must(conformance::CheckModel(model, inputs)).front();
  EXPECT_EQ(strict.outcome, conformance::Outcome::kFailed);
  EXPECT_THAT(strict.message, testing::HasSubstr("CL_BUILD_PROGRAM_FAILURE"));
  EXPECT_EQ(Must(conformance::CheckModel(model, inputs, {.strict = false})).front().outcome,
            conformance::Outcome::kPassed);
}

// Repeats `trips` times: a softmax in the branch that iterations after the first take.
onnx::Model LoopOverBranches() {
  const auto branch = [](const char* type, const char* y) {
    return std::make_shared<const onnx::Model>(
        onnx::Model{.outputs = {{y}}, .nodes = {{"", type, {"state"}, {y}}}});
  };
  const std::vector<Dimension> scalar;
  const onnx::Model body = {
      .inputs = {{"i", DataType::kS64, scalar}, {"go", DataType::kBool, scalar}, {"state"}},
      .outputs = {{"go_on", DataType::kBool}, {"next"}},
      .nodes = {{"", "Identity", {"go"}, {"go_on"}},
                {"", "CastLike", {"i", "go"}, {"later"}},
                {"",
                 "If",
                 {"later"},
                 {"next"},
                 {{"then_branch", branch("Softmax", "a")}, {"else_branch", branch("Neg", "b")}}}}};
  return {.opset = 21,
          .inputs = {{"x"}, {"trips", DataType::kS64, scalar}},
          .outputs = {{"y"}},
          .nodes = {{"",
                     "Loop",
                     {"trips", "", "x"},
                     {"y"},
                     {{"body", std::make_shared<const onnx::Model>(body)}}}}};
}

TEST(Drivers, AModelsCheckFindsAWrongKernelInABranchOfALoop) {
  using conformance::Outcome;
  using conformance::Result;
  Must(onnx::WriteModel(ScratchPath(), LoopOverBranches()));
  Model model = Must(Model::Load(TestContext(), ScratchPath()));
  const HostTensors inputs = {
      {"x", HostTensor(DataType::kF32, {2, 2}, std::vector<double>{1, 2, 4, 8})},
      {"trips", HostTensor(DataType::kS64, {}, std::vector<double>{100})}};
  const std::vector<Result> sound = Must(conformance::CheckModel(model, inputs));
  EXPECT_THAT(sound, testing::Each(testing::Field(&Result::outcome, Outcome::kPassed)));
  EXPECT_EQ(std::ranges::count(sound, "softmax", &Result::op), 1);
  EXPECT_EQ(sound.back().name, "output 'y'");

  int launches = 0;
  const shim::ScopedQuirks scoped_quirks({.idles = [&](const std::string& kernel) {
    return kernel.starts_with("normalize") && ++launches == 3;
  }});
  const std::vector<Result> results = Must(conformance::CheckModel(model, inputs));
  ASSERT_EQ(std::ranges::count(results, Outcome::kFailed, &Result::outcome), 1);
  EXPECT_THAT(std::ranges::find(results, Outcome::kFailed, &Result::outcome)->message,
              testing::StartsWith("in run 3 of its segment"));
  EXPECT_THAT(conformance::Blame(results),
              testing::ContainsRegex("segment ., step 1 'a': softmax"));
}

TEST(Drivers, AModelsCheckGivesTheReferenceTheSameRandomNumbers) {
  Must(onnx::WriteModel(ScratchPath(), {.opset = 21,
                                        .inputs = {{"x"}},
                                        .outputs = {{"y"}},
                                        .nodes = {{"", "RandomUniformLike", {"x"}, {"y"}}}}));
  Model model = Must(Model::Load(TestContext(), ScratchPath()));
  EXPECT_THAT(
      Must(conformance::CheckModel(model, {{"x", HostTensor(DataType::kF32, {8})}})),
      testing::Each(testing::Field(&conformance::Result::outcome, conformance::Outcome::kPassed)));
}

}  // namespace
}  // namespace tessera::graph
