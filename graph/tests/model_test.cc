#include "graph/model/model.h"

#include <cstdint>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "cl/runtime/testing.h"
#include "graph/tests/testing.h"
#include "gtest/gtest.h"
#include "third_party/onnx.pb.h"

namespace tessera::graph {
namespace {

void Describe(::onnx::ValueInfoProto& port, const std::string& name, int type,
              const std::vector<std::string>& shape) {
  port.set_name(name);
  ::onnx::TypeProto::Tensor& tensor = *port.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(type);
  for (const std::string& text : shape) {
    auto& dimension = *tensor.mutable_shape()->add_dim();
    if (int64_t size = 0; absl::SimpleAtoi(text, &size)) {
      dimension.set_dim_value(size);
    } else {
      dimension.set_dim_param(text);
    }
  }
}

void AddNode(::onnx::GraphProto& graph, const std::string& type,
             const std::vector<std::string>& inputs, const std::string& output) {
  ::onnx::NodeProto& node = *graph.add_node();
  node.set_op_type(type);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output);
}

// y = reshape(a + b, shape), where a and b are [n, 2].
std::string WriteModel(const std::string& operation = "Add", bool with_defaults = false) {
  ::onnx::ModelProto model;
  model.set_ir_version(8);
  model.add_opset_import()->set_version(17);
  ::onnx::GraphProto& graph = *model.mutable_graph();
  Describe(*graph.add_input(), "a", ::onnx::TensorProto::FLOAT, {"n", "2"});
  Describe(*graph.add_input(), "b", ::onnx::TensorProto::FLOAT, {"n", "2"});
  Describe(*graph.add_input(), "shape", ::onnx::TensorProto::INT64, {"2"});
  Describe(*graph.add_output(), "y", ::onnx::TensorProto::FLOAT, {"rows", "columns"});
  AddNode(graph, operation, {"a", "b"}, "sum");
  AddNode(graph, "Reshape", {"sum", "shape"}, "y");
  if (with_defaults) {  // b = [[1, 1]] and shape = [1, -1].
    ::onnx::TensorProto& b = *graph.add_initializer();
    b.set_name("b");
    b.set_data_type(::onnx::TensorProto::FLOAT);
    for (const int size : {1, 2}) b.add_dims(size), b.add_float_data(1);
    ::onnx::TensorProto& shape = *graph.add_initializer();
    shape.set_name("shape");
    shape.set_data_type(::onnx::TensorProto::INT64);
    shape.add_dims(2);
    for (const int size : {1, -1}) shape.add_int64_data(size);
  }
  std::ofstream(ScratchPath(), std::ios::binary) << model.SerializeAsString();
  return ScratchPath();
}

HostTensor Ramp(const Dims& shape, double step) {
  HostTensor tensor(DataType::kF32, shape);
  for (int64_t i = 0; i < tensor.elements(); ++i) tensor.Set(i, step * static_cast<double>(i));
  return tensor;
}

HostTensors Inputs(int64_t n, double rows, double step = 1) {
  return {{"a", Ramp({n, 2}, step)},
          {"b", Ramp({n, 2}, 10)},
          {"shape", HostTensor(DataType::kS64, {2}, std::vector<double>{rows, -1})}};
}

TEST(Model, FollowsShapesAndStaticValues) {
  Model model = Must(Model::Load(TestContext(), WriteModel()));
  ExpectClose(Must(model.Run(Inputs(3, 1))), {{"y", Ramp({1, 6}, 11)}});
  ExpectClose(Must(model.Run(Inputs(3, 2))), {{"y", Ramp({2, 3}, 11)}});
  ExpectClose(Must(model.Run(Inputs(5, 2))), {{"y", Ramp({2, 5}, 11)}});
  ExpectClose(Must(model.Run(Inputs(3, 1, /*step=*/2))), {{"y", Ramp({1, 6}, 12)}});
}

TEST(Model, TakesSizesFromTheTensorsAndNotFromTheirNames) {
  Model model = Must(Model::Load(TestContext(), WriteModel()));
  HostTensors inputs = Inputs(3, 1);
  inputs["b"] = Ramp({1, 2}, 0);
  ExpectClose(Must(model.Run(inputs)), {{"y", Ramp({1, 6}, 1)}});
}

TEST(Model, AnInitializerHoldsUnlessItsInputIsGiven) {
  Model model = Must(Model::Load(TestContext(), WriteModel("Mul", /*with_defaults=*/true)));
  ASSERT_EQ(model.inputs().size(), 1);
  ASSERT_EQ(model.optional_inputs().size(), 2);
  const HostTensor a = Ramp({3, 2}, 1);
  const HostTensor twos(DataType::kF32, {1, 2}, std::vector<double>{2, 2});
  ExpectClose(Must(model.Run({{"a", a}, {"b", twos}})), {{"y", Ramp({1, 6}, 2)}});
  ExpectClose(Must(model.Run({{"a", a}, {"shape", Inputs(3, 2).at("shape")}})),
              {{"y", Ramp({2, 3}, 1)}});
  ExpectClose(Must(model.Run({{"a", a}})), {{"y", Ramp({1, 6}, 1)}});
  EXPECT_EQ(Must(model.Prepare({{"a", a}}))->inputs().size(), 1);
  ExpectInvalid(model.Run({{"a", a}, {"b", Ramp({3}, 1)}}), "'b' is 3, but");
}

TEST(Model, RunsFromSeveralThreadsAtOnce) {
  const Model model = Must(Model::Load(TestContext(), WriteModel()));
  std::vector<std::jthread> threads;
  for (const double step : {1, 2, 3}) {
    threads.emplace_back([copy = model, step]() mutable {
      for (int i = 0; i < 50; ++i)
        ExpectClose(Must(copy.Run(Inputs(3, 1, step))), {{"y", Ramp({1, 6}, 10 + step)}});
    });
  }
}

TEST(Model, DropsTheLeastRecentlyUsedPlan) {
  Model model = Must(Model::Load(TestContext(), WriteModel(), {.cached_executables = 2}));
  const std::weak_ptr<const Executable> first = Must(model.Prepare(Inputs(3, 1)));
  const std::weak_ptr<const Executable> second = Must(model.Prepare(Inputs(3, 2)));
  EXPECT_EQ(Must(model.Prepare(Inputs(3, 1, /*step=*/2))), first.lock());
  Must(model.Prepare(Inputs(3, 3)));
  EXPECT_FALSE(first.expired());
  EXPECT_TRUE(second.expired());
}

TEST(Model, NamesWhatIsWrong) {
  ExpectUnimplemented(Model::Load(TestContext(), WriteModel("Levitate")), "Levitate");
  ExpectInvalid(Model::Load(TestContext(), WriteModel(), {.cached_executables = 0}),
                "cached_executables is 0");
  Model model = Must(Model::Load(TestContext(), WriteModel()));
  const auto with = [&](const std::string& name, const HostTensor& tensor) {
    HostTensors inputs = Inputs(3, 1);
    inputs[name] = tensor;
    return model.Run(inputs);
  };
  ExpectInvalid(model.Run({}), "the input 'a' is missing");
  ExpectInvalid(with("shapes", Ramp({1}, 1)), "unknown input 'shapes'");
  ExpectInvalid(with("b", HostTensor(DataType::kS32, {3, 2})),
                "'b' is s32, but the model takes f32");
  ExpectInvalid(with("b", Ramp({3, 1}, 1)), "'b' is 3x1, but the model takes 'n'x2");
  ExpectInvalid(with("b", Ramp({3}, 1)), "'b' is 3, but");
  ExpectInvalid(with("b", Ramp({2, 2}, 1)), "Add node 'sum'");
  ExpectInvalid(model.Run(Inputs(3, 4)), "Reshape");
}

}  // namespace
}  // namespace tessera::graph
